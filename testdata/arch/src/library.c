#include "work.h"

static REAL void library_leaf(void)
{
	SPIN(ROUNDS);
}

REAL void library_entry(void)
{
	library_leaf();
	KEEP();
}

REAL unsigned long library_tiny(unsigned long x)
{
	return x * 5 + 1;
}
