// Memory for bytes that are written at once, from the first to the last.
#pragma once

#include "base/memory.h"
#include "base/poison.h"

// Not zeroed. From half a huge page on, one fault for the whole is cheaper than many small ones.
MUST_USE static inline void *memory_new_filled(size_t size)
{
	if (size < HUGE_PAGE_SIZE / 2 || size > SIZE_MAX - HUGE_PAGE_SIZE)
		return memory_new_raw(size, 1);

	const size_t slack = -size % HUGE_PAGE_SIZE;
	char *block = memory_new_huge(size + slack);
	if (block)
		POISON(block + size, slack);
	return block;
}
