// Each hot function is reached by one call chain. There is no C library: machine.S stands in.
#include <asm/unistd.h>

#include "work.h"

enum {
#ifdef __mips__
	SIGVTALRM = 28,
	SA_SIGINFO = 8,
	SIGNAL_MASK_SIZE = 16,
#else
	SIGVTALRM = 26,
	SA_SIGINFO = 4,
	SIGNAL_MASK_SIZE = 8,
#endif
	ITIMER_VIRTUAL = 1,
	SA_RESTORER = 0x04000000,
};

long system_call(long a, long b, long c, long d, long number);
void signal_entry(void), rt_trampoline(void), plain_trampoline(void);
void on_signal(void), run(void);

// Calling this gives the caller a frame, and leaves its link register stale.
static REAL void touch(void)
{
	KEEP();
}

static REAL void frameless_leaf(void)
{
	SPIN(ROUNDS);
}

static REAL void frameless_caller(void)
{
	frameless_leaf();
	KEEP();
}

static REAL void framed_leaf(void)
{
	touch();
	SPIN(ROUNDS);
}

static void (*volatile indirect_target)(void) = framed_leaf;

static REAL void indirect_caller(void)
{
	indirect_target();
	KEEP();
}

// Has locals but makes no call: on s390x it keeps the stack pointer in a float register.
static REAL void locals_leaf(volatile char *bytes)
{
	volatile unsigned long locals[48];

	locals[0] = ROUNDS;
	SPIN(locals[0]);
	bytes[0] = 1;
}

static REAL void variable_frame(int size)
{
	volatile char bytes[size];

	locals_leaf(bytes);
	KEEP();
}

// Short calls, so that samples fall in prologues and epilogues.
static REAL unsigned long churn_tiny(unsigned long x)
{
	return x + 3;
}

static REAL unsigned long churn_step(unsigned long a, unsigned long b)
{
	unsigned long c = churn_tiny(a);

	return churn_tiny(b) + (a ^ b) + c;
}

static REAL void churn_loop(void)
{
	for (unsigned long i = ROUNDS / 2, x = 0; i; i--)
		x = churn_step(x, i);
}

static REAL void stub_loop(void)
{
	for (unsigned long i = ROUNDS * 2, x = 0; i; i--)
		x = library_tiny(x);
}

static volatile int signalled;

static REAL void signal_leaf(void)
{
	SPIN(ROUNDS);
}

REAL void on_signal(void)
{
	signal_leaf();
	signalled = 1;
}

static REAL void wait_leaf(volatile int *flag)
{
	while (!*flag)
		continue;
}

static REAL void signal_caller(unsigned long flags, void (*trampoline)(void))
{
#ifdef __mips__
	unsigned long action[] = { flags, (unsigned long)signal_entry, 0, 0, 0, 0 };
	(void)trampoline;
#elif defined(__riscv) || defined(__loongarch64)
	unsigned long action[] = { (unsigned long)signal_entry, flags, 0, 0 };
	(void)trampoline;
#else
	unsigned long action[] = { (unsigned long)signal_entry, flags | SA_RESTORER,
				   (unsigned long)trampoline, 0, 0 };
#endif
	static const long timer[] = { 0, 0, 0, 2000 };

	signalled = 0;
	system_call(SIGVTALRM, (long)action, 0, SIGNAL_MASK_SIZE, __NR_rt_sigaction);
	system_call(ITIMER_VIRTUAL, (long)timer, 0, 0, __NR_setitimer);
	wait_leaf(&signalled);
	KEEP();
}

static REAL __attribute__((noreturn)) void finish(void)
{
	touch();
	SPIN(ROUNDS);
	for (;;)
		system_call(0, 0, 0, 0, __NR_exit);
}

REAL void run(void)
{
	frameless_caller();
	indirect_caller();
	variable_frame(333);
	churn_loop();
	stub_loop();
	library_entry();
	signal_caller(SA_SIGINFO, rt_trampoline);
	signal_caller(0, plain_trampoline);
	finish(); // the last instruction, so its return address is in no function of ours
}
