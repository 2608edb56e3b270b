// The second unit of the ledger program.
#include "ledger.h"

volatile int sink;

#ifdef WITH_UNUSED
#define TEN(x) x x x x x x x x x x

// Discarded by --gc-sections, and long enough to reach from address 0 over all the real code.
int unused(int x)
{
	TEN(TEN(TEN(sink = sink + x;)))
	return bank::twice(x);
}
#endif

__attribute__((cold, noinline)) void complain(int x)
{
	sink = -x;
}

int other(int x)
{
	if (x == 42) {
		complain(bank::twice(x));
		complain(x);
		__builtin_trap();
	}
	return bank::shared(x) + 1;
}
