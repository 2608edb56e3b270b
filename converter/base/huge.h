// Memory for bytes that are written at once, from the first to the last.
#pragma once

#include "base/memory.h"
#include "base/poison.h"

// Not zeroed. Faulting in a quarter of a huge page piecemeal costs as much as the whole at once.
MUST_USE static inline void *memory_new_filled(size_t size)
{
	if (size < HUGE_PAGE_SIZE / 4 || size > SIZE_MAX - HUGE_PAGE_SIZE)
		return memory_new_raw(size, 1);

	const size_t slack = -size % HUGE_PAGE_SIZE;
	char *block = memory_new_huge(size + slack);
	if (block)
		POISON(block + size, slack);
	return block;
}
