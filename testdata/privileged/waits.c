// Two threads that sleep for known times, on both sides of perf's threshold of 500 ms.
#include <linux/prctl.h>
#include <linux/sched.h>

#include "runtime.h"

static _Alignas(16) char worker_stack[1 << 16];

// Not nanosleep, whose freezable state perf 6.1 overlooks.
static void nap(long milliseconds)
{
	system_call(__NR_poll, 0, 0, milliseconds);
}

static void compute(void)
{
	for (volatile long i = 0; i < 250000000; i++)
		;
}

static void descend(int depth, long milliseconds)
{
	if (depth)
		descend(depth - 1, milliseconds);
	else
		nap(milliseconds);
}

static void short_wait(void)
{
	nap(100);
}

static void long_wait(void)
{
	nap(700);
}

void worker(void)
{
	system_call(__NR_prctl, PR_SET_NAME, (long)"worker", 0);
	compute();
	short_wait();
	long_wait();
	descend(40, 200);
	descend(40, 600);
}

void start_worker(long flags, void *stack);
__asm__(".text\n"
	".type start_worker, @function\n"
	"start_worker:\n"
	".cfi_startproc\n"
	"	mov $56, %eax\n" // clone
	"	syscall\n"
	"	test %eax, %eax\n"
	"	jz 1f\n"
	"	ret\n"
	".cfi_undefined rip\n"
	"1:	xor %ebp, %ebp\n"
	"	call worker\n"
	"	mov $60, %eax\n" // exit
	"	syscall\n"
	".cfi_endproc\n"
	".size start_worker, . - start_worker\n");

int main(void)
{
	start_worker(CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, worker_stack + sizeof(worker_stack));
	short_wait();
	nap(2400);
	return 0;
}
