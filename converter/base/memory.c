#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/shortage.h"

void memory_note_failure(void)
{
	shortage_count(SHORTAGE_MEMORY);
}

static void *noted(void *block)
{
	if (!block)
		memory_note_failure();
	return block;
}

// Large tables are filled at once and read at random. Huge pages spare them most page faults and
// TLB misses, but many systems give those only on request.
static void *with_huge_pages(void *block, size_t size)
{
	size_t lead = -(uintptr_t)block % HUGE_PAGE_SIZE;

	if (block && size >= lead + HUGE_PAGE_SIZE)
		madvise((char *)block + lead, (size - lead) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE,
			MADV_HUGEPAGE);
	return noted(block);
}

void *memory_new_huge(size_t size)
{
	return with_huge_pages(aligned_alloc(HUGE_PAGE_SIZE, size), size);
}

void *memory_new(size_t count, size_t item_size)
{
	return with_huge_pages(calloc(MAX(count, 1), MAX(item_size, 1)), count * item_size);
}

void *memory_new_raw(size_t count, size_t item_size)
{
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size))
		return noted(NULL);
	return with_huge_pages(malloc(MAX(size, 1)), size);
}

void *memory_new_table(size_t count, size_t item_size)
{
	size_t size = count * item_size;
	bool is_huge = size && size / item_size == count && size % HUGE_PAGE_SIZE == 0;
	void *table = is_huge ? memory_new_huge(size) : memory_new_raw(count, item_size);

	if (table)
		explicit_bzero(table, size); // memset would be turned back into calloc
	return table;
}

char *memory_strdup(const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = memory_new_raw(size, 1);

	return copy ? memcpy(copy, text, size) : NULL;
}

char *memory_vformat(const char *format, va_list arguments)
{
	va_list again;

	va_copy(again, arguments);
	int length = vsnprintf(NULL, 0, format, again);
	va_end(again);

	char *text = length < 0 ? noted(NULL) : memory_new_raw((size_t)length + 1, 1);
	if (text)
		vsnprintf(text, (size_t)length + 1, format, arguments);
	return text;
}

char *memory_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = memory_vformat(format, arguments);
	va_end(arguments);
	return text;
}

bool memory_grow(void *items_at, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = MAX(needed, *capacity + *capacity / 2 + 2), size;
	void *items;

	if (__builtin_mul_overflow(grown, item_size, &size))
		return noted(NULL);
	memcpy(&items, items_at, sizeof(items));
	items = noted(realloc(items, size));
	if (!items)
		return false;
	memcpy(items_at, &items, sizeof(items));
	*capacity = grown;
	return true;
}

void array_sort(void *items, size_t count, size_t item_size,
		int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_size, compare);
}
