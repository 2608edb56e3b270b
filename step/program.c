// A program for perf2pprof-step, with the kinds of frame that real code has.
//
// It builds for any machine. One with a link register can do without a C library, and without the
// parts that need it:
//
//     cc -O2 program.c
//     cc -O2 -ffreestanding -nostdlib -static -DEXIT='"instructions for exit(0)"' program.c
#include <stdarg.h>

#if __STDC_HOSTED__
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#endif

// External linkage keeps the compiler from rewriting their arguments.
#define FUNCTION __attribute__((noinline, weak))

static volatile int sink, three = 3;

FUNCTION int leaf(int value)
{
	return value + sink;
}

FUNCTION int leaf_with_frame(int value)
{
	volatile int words[80];

	words[value] = value;
	return words[three];
}

FUNCTION int tail_call(int value)
{
	return leaf(value + 1);
}

static int (*volatile pointer)(int) = tail_call;

FUNCTION int tail_call_after_frame(int value)
{
	sink = leaf(value);
	return leaf_with_frame(value);
}

// Its callee has no way to a return but through a call.
FUNCTION int tail_call_to_caller(int value)
{
	sink = leaf(value);
	return tail_call_after_frame(value);
}

FUNCTION int indirect_calls(int value)
{
	sink = pointer(value);
	return pointer(value);
}

// The early return needs no frame, so the prologue can come after it.
FUNCTION int shrink_wrapped(int value)
{
	if (__builtin_expect(!value, 1))
		return 0;
	return leaf(value) + value;
}

FUNCTION int recursive(int depth)
{
	if (depth)
		sink += recursive(depth - 1);
	return sink;
}

FUNCTION int many_registers(int value)
{
	const int a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink;

	sink = leaf(value);
	sink = a, sink = b, sink = c, sink = d, sink = e, sink = f, sink = g, sink = h;
	return value;
}

FUNCTION int variadic(int count, ...)
{
	va_list arguments;

	va_start(arguments, count);
	count = leaf(va_arg(arguments, int));
	va_end(arguments);
	return count;
}

struct triple {
	long first, second, third;
};

FUNCTION struct triple returns_structure(int value)
{
	return (struct triple){ value, leaf(value), value };
}

FUNCTION int switches(int value)
{
	switch (value) {
	case 0:
		return leaf(1) + 1;
	case 1:
		return tail_call(2) + 2;
	case 2:
		return recursive(0) + 3;
	case 3:
		return shrink_wrapped(0) + 4;
	case 4:
		return leaf_with_frame(5) + 5;
	case 5:
		return many_registers(6) + 6;
	default:
		return 0;
	}
}

// Each size is past what some machines can subtract in one instruction.
#define DEFINE_LARGE_FRAME(name, size)         \
	FUNCTION int name(int value)           \
	{                                      \
		volatile char bytes[size];     \
                                               \
		bytes[value] = 1;              \
		return leaf(bytes[value]) + 1; \
	}

DEFINE_LARGE_FRAME(large_frame, 5000)
DEFINE_LARGE_FRAME(huge_frame, 40000)

FUNCTION int variable_frame(int count)
{
	volatile char *bytes = __builtin_alloca((unsigned)count * 16);

	bytes[0] = 1;
	sink = many_registers(count);
	return leaf_with_frame(count) + bytes[0];
}

FUNCTION int realigned_frame(int count)
{
	_Alignas(64) volatile int aligned[2];
	volatile int variable[count];

	aligned[0] = variable[0] = count;
	return leaf(aligned[0]) + variable[0];
}

FUNCTION void plain_code(void)
{
	const int value = three;

	sink = tail_call_to_caller(value);
	sink = indirect_calls(value);
	sink = shrink_wrapped(0);
	sink = shrink_wrapped(value);
	sink = recursive(2);
	sink = variadic(9, 1, 2, 3, 4, 5, 6, 7, 8, 9);
	sink = (int)returns_structure(value).second;
	sink = switches(value);
	sink = large_frame(value);
	sink = huge_frame(value);
	sink = variable_frame(value);
	sink = realigned_frame(value);
}

#if __STDC_HOSTED__
// Clang for Arm does not save the return address in a function that cannot return, so no plugin
// could find its caller. Elsewhere, -DDEAD_ENDS makes a harder test.
#ifdef DEAD_ENDS
#define ALWAYS 1
#define LEAVES __attribute__((noreturn))
#else
#define ALWAYS three
#define LEAVES
#endif

static jmp_buf landing;

FUNCTION int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

FUNCTION void library_calls(void)
{
	int numbers[] = { three, 2, 1 };
	char text[8] = { '4', (char)('0' + three) };

	qsort(numbers, (size_t)three, sizeof(int), compare);
	sink = numbers[0] + (int)strlen(text);
}

FUNCTION void plain_handler(int number)
{
	sink = leaf(number);
}

FUNCTION void informed_handler(int number, siginfo_t *information, void *context)
{
	(void)information, (void)context;
	kill(getpid(), SIGUSR2);
	sink = number;
}

// One handler interrupts the other, and the two have different frames on some machines.
FUNCTION void signals(void)
{
	kill(getpid(), SIGUSR1);
	sink = 0;
}

// The call of longjmp() is mostly its last instruction.
FUNCTION LEAVES void jumps_out(void)
{
	const int value = leaf(1) | 1;

	if (ALWAYS)
		longjmp(landing, value);
}

FUNCTION void long_jump(void)
{
	if (!setjmp(landing))
		jumps_out();
}

int main(void)
{
	static const struct sigaction informed = { .sa_sigaction = informed_handler,
						   .sa_flags = SA_SIGINFO };
	static const struct sigaction plain = { .sa_handler = plain_handler };

	sigaction(SIGUSR1, &informed, NULL);
	sigaction(SIGUSR2, &plain, NULL);
	sigaction(SIGALRM, &plain, NULL);
	kill(getpid(), SIGALRM); // from here on, no call is passed over
	plain_code();
	library_calls();
	signals();
	long_jump();
	if (ALWAYS)
		_exit(0);
	return 1;
}
#else
FUNCTION void _start(void)
{
	plain_code();
	__asm__ volatile(EXIT);
}
#endif
