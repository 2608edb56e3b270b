// Steps through its own code with the trap flag, saving registers and stack at every instruction.
//
// Output: snapshots on standard output, and /proc/self/maps on standard error. With an argument,
// the steps are taken inside a signal handler.
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))

// After such a frame pops rbp, gcc's unwind table is wrong about it, and unoptimized callers need
// it.
#ifdef __OPTIMIZE__
#define REALIGNED _Alignas(64)
#else
#define REALIGNED
#endif

extern char *__libc_stack_end;
void step_through(int (*function)(void));
void fault_at_entry(void);

__asm__(".text\n"
	".type step_through, @function\n"
	"step_through: .cfi_startproc\n"
	"	push %rax; .cfi_adjust_cfa_offset 8\n"
	"	pushfq; .cfi_adjust_cfa_offset 8\n"
	"	orq $0x100, (%rsp)\n"
	"	popfq; .cfi_adjust_cfa_offset -8\n"
	"	nop\n"
	"	call *%rdi\n"
	"	pushfq; .cfi_adjust_cfa_offset 8\n"
	"	andq $~0x100, (%rsp)\n"
	"	popfq; .cfi_adjust_cfa_offset -8\n"
	"	pop %rax; .cfi_adjust_cfa_offset -8\n"
	"	ret\n"
	".cfi_endproc; .size step_through, . - step_through\n"
	// The byte before this function is the end of another, with another rule.
	".type never_returns, @function\n"
	"never_returns: .cfi_startproc\n"
	"	sub $40, %rsp; .cfi_adjust_cfa_offset 40\n"
	"	call *%rdi\n"
	".cfi_endproc; .size never_returns, . - never_returns\n"
	".type fault_at_entry, @function\n"
	"fault_at_entry: .cfi_startproc\n"
	"	ud2\n"
	"	ret\n"
	".cfi_endproc; .size fault_at_entry, . - fault_at_entry\n");

static volatile int sink = 3;

static void save_snapshot(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	char *stack = (char *)registers[REG_RSP];
	uint64_t size = (uint64_t)(__libc_stack_end - stack);
	struct iovec parts[] = {
		{ registers, (REG_RIP + 1) * sizeof(greg_t) },
		{ &size, sizeof(size) },
		{ stack, size },
	};

	(void)signal, (void)info;
	if (writev(STDOUT_FILENO, parts, 3) < 0)
		_exit(1);
}

FUNCTION static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

FUNCTION static int with_variable_frame(int count)
{
	int numbers[count];

	for (int i = 0; i < count; i++)
		numbers[i] = sink - i;
	qsort(numbers, (size_t)count, sizeof(int), compare);
	return numbers[0];
}

FUNCTION static int with_realigned_frame(int count)
{
	REALIGNED volatile int aligned[16] = { count };
	volatile int variable[count];

	variable[0] = with_variable_frame(aligned[0]);
	return variable[0];
}

FUNCTION static int recurse(int depth)
{
	if (depth)
		sink += recurse(depth - 1);
	return sink;
}

FUNCTION static int work(void)
{
	struct timespec now;

	sink = with_realigned_frame(sink);
	sink = recurse(3);
	return clock_gettime(CLOCK_MONOTONIC_COARSE, &now) + sink;
}

FUNCTION static void on_fault(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info;
	step_through(work);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

int main(int argc, char **argv)
{
	static char buffer[1 << 16];
	struct sigaction action = { .sa_sigaction = save_snapshot,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };

	(void)argv;
	sigaltstack(&(stack_t){ .ss_sp = buffer, .ss_size = sizeof(buffer) }, NULL);
	sigaction(SIGTRAP, &action, NULL);
	sigaction(SIGILL, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO },
		  NULL);
	if (argc > 1)
		fault_at_entry();
	else
		step_through(work);

	int maps = open("/proc/self/maps", O_RDONLY);
	for (ssize_t size; (size = read(maps, buffer, sizeof(buffer))) > 0;)
		if (write(STDERR_FILENO, buffer, (size_t)size) != size)
			return 1;
	return 0;
}
