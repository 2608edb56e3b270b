// System calls from frames that need their frame pointer, which a MIPS kernel does not save there.
// Callers take turns, so that the value from the last interrupt is mostly another frame's.
#include <asm/unistd.h>

#include "work.h"

long system_call(long a, long b, long c, long d, long number);
void on_signal(void), run(void);

#define ASK_KERNEL() system_call(0, 0, 0, 0, __NR_getppid)

void on_signal(void)
{
}

// Leaves return addresses where the next function's array will be.
static REAL void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	KEEP();
}

static REAL void variable_frame(int size)
{
	volatile char bytes[size];

	bytes[0] = 1;
	ASK_KERNEL();
	bytes[1] = bytes[0];
}

static REAL __attribute__((optimize("no-omit-frame-pointer"))) void fixed_frame(void)
{
	ASK_KERNEL();
	KEEP();
}

static void (*volatile indirect_target)(void) = fixed_frame;

static REAL void calls_variable_frame(int size)
{
	variable_frame(size);
	KEEP();
}

static REAL __attribute__((optimize("no-omit-frame-pointer"))) void calls_fixed_frame(void)
{
	indirect_target();
	KEEP();
}

REAL void run(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		litter(i % 16);
		calls_variable_frame(2 + i % 300);
		calls_fixed_frame();
	}
	for (;;)
		system_call(0, 0, 0, 0, __NR_exit);
}
