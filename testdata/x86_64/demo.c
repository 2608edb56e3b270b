// Counts primes and Collatz steps. It uses no C library, so its stacks hold only this file's code.
#define NOINLINE __attribute__((noipa))

static volatile unsigned long result;

static inline int divides(unsigned long divisor, unsigned long number)
{
	return number % divisor == 0;
}

static inline int is_prime(unsigned long number)
{
	for (unsigned long divisor = 2; divisor * divisor <= number; divisor++)
		if (divides(divisor, number))
			return 0;
	return 1;
}

NOINLINE static unsigned long count_primes(unsigned long limit)
{
	volatile unsigned long count = 0;

	for (unsigned long number = 2; number < limit; number++)
		count += (unsigned long)is_prime(number);
	return count;
}

NOINLINE static unsigned long collatz_steps(unsigned long number)
{
	volatile unsigned long steps = 0;

	for (; number > 1; steps++)
		number = number % 2 ? 3 * number + 1 : number / 2;
	return steps;
}

NOINLINE static unsigned long longest_collatz(unsigned long limit)
{
	unsigned long longest = 0;

	for (unsigned long number = 1; number < limit; number++) {
		unsigned long steps = collatz_steps(number);

		longest = steps > longest ? steps : longest;
	}
	return longest;
}

NOINLINE int main(void)
{
	result = count_primes(1500000);
	result = longest_collatz(300000);
	return 0;
}

__asm__(".text\n"
	".globl _start\n"
	".type _start, @function\n"
	"_start:\n"
	".cfi_startproc\n"
	".cfi_undefined rip\n"
	"	xor %ebp, %ebp\n"
	"	call main\n"
	"	mov %eax, %edi\n"
	"	mov $60, %eax\n" // exit
	"	syscall\n"
	".cfi_endproc\n"
	".size _start, . - _start\n");
