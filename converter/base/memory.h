// Allocation. Release everything from here with free().
//
// Every failure is counted as a shortage (base/shortage.h), so no gap that it leaves goes
// unnoticed.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

enum {
	HUGE_PAGE_SIZE = 2 << 20
};

// Call once, before any thread is started.
void memory_init(void);
// Gives all free memory back to the system.
void memory_give_back(void);

// Zeroed room for `count` items, even when there are none.
MUST_USE void *memory_new(size_t count, size_t item_size);
// The same, but not zeroed.
MUST_USE void *memory_new_raw(size_t count, size_t item_size);
// Zeroed now, for a hash table, whose pages would otherwise fault twice: when read, and when
// written.
MUST_USE void *memory_new_table(size_t count, size_t item_size);
// Whole huge pages, not zeroed.
MUST_USE void *memory_new_huge(size_t size);
// One huge page, not zeroed. A few that are given back are kept for the next request, since a fresh
// one costs a fault and 2 MiB of zeroing, and in a virtual machine the host's faults as well.
MUST_USE void *memory_take_page(void);
void memory_return_page(void *page);
MUST_USE void *memory_copy(const void *data, size_t size);
MUST_USE char *memory_strdup(const char *text);
MUST_USE char *memory_format(const char *format, ...) PRINTF_LIKE(1, 2);
MUST_USE char *memory_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

// For a failure that a library or the kernel reported.
void memory_note_failure(void);

// Grows the array whose pointer is at `items_at`. New room is not zeroed.
MUST_USE bool memory_grow(void *items_at, size_t *capacity, size_t needed, size_t item_size);

// These two work on any struct with the members `items`, `count` and `capacity` (both size_t).
#define ARRAY_RESERVE(array, needed)                                \
	((needed) <= (array)->capacity ||                           \
	 memory_grow(&(array)->items, &(array)->capacity, (needed), \
		     sizeof(__typeof__(*(array)->items))))

// Appends a value; false when memory ran out.
#define ARRAY_PUSH(array, ...)                       \
	(ARRAY_RESERVE(array, (array)->count + 1) && \
	 ((array)->items[(array)->count++] = (__VA_ARGS__), true))

// Gives back the room of an array that has shrunk a lot.
#define ARRAY_TRIM(array)                                                \
	memory_trim(&(array)->items, &(array)->capacity, (array)->count, \
		    sizeof(__typeof__(*(array)->items)))
void memory_trim(void *items_at, size_t *capacity, size_t count, size_t item_size);

// qsort, except that an empty array may be NULL.
void array_sort(void *items, size_t count, size_t item_size,
		int (*compare)(const void *, const void *));
