// Sorting by a 64-bit key in linear time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct keyed {
	uint64_t key;
	uint64_t value;
};

// Stable. False when memory ran out.
MUST_USE bool radix_sort(struct keyed *items, size_t count);
