// Numbers that no input can foresee, so that none can be made to crowd a hash table or unbalance a
// tree. They are drawn when the program starts, and must never show in an output.
#pragma once

#include <stdint.h>

enum {
	RANDOM_SECRET_WORDS = 24
};

extern uint64_t random_secret[RANDOM_SECRET_WORDS];
