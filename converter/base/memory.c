#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/lock.h"
#include "base/poison.h"
#include "base/shortage.h"

static struct {
	pthread_mutex_t mutex;
	void *pages[8];
	size_t count;
} spare = { .mutex = PTHREAD_MUTEX_INITIALIZER };

// Left to itself, glibc soon keeps freed blocks of up to 32 MiB for the thread that asked for them
// (see mallopt(3)). Tables that one thread fills and another frees would then count twice.
void memory_init(void)
{
	mallopt(M_MMAP_THRESHOLD, HUGE_PAGE_SIZE);
	mallopt(M_TRIM_THRESHOLD, 8 * HUGE_PAGE_SIZE);
	// Or a thread's heap grows by a system call for each page.
	mallopt(M_TOP_PAD, HUGE_PAGE_SIZE);
}

void memory_give_back(void)
{
	LOCK_SCOPE(&spare.mutex);

	while (spare.count)
		free(spare.pages[--spare.count]);
	malloc_trim(0);
}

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

static void *take_spare_page(void)
{
	LOCK_SCOPE(&spare.mutex);
	void *page = spare.count ? spare.pages[--spare.count] : NULL;

	UNPOISON(page, page ? HUGE_PAGE_SIZE : 0);
	return page;
}

void *memory_take_page(void)
{
	return take_spare_page() ?: memory_new_huge(HUGE_PAGE_SIZE);
}

static bool keep_spare_page(void *page)
{
	LOCK_SCOPE(&spare.mutex);

	if (spare.count == COUNT_OF(spare.pages))
		return false;
	POISON(page, HUGE_PAGE_SIZE);
	spare.pages[spare.count++] = page;
	return true;
}

void memory_return_page(void *page)
{
	if (!keep_spare_page(page))
		free(page);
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

void *memory_copy(const void *data, size_t size)
{
	void *copy = memory_new_raw(size, 1);

	return copy && size ? memcpy(copy, data, size) : copy;
}

char *memory_strdup(const char *text)
{
	return memory_copy(text, strlen(text) + 1);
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

void memory_trim(void *items_at, size_t *capacity, size_t count, size_t item_size)
{
	const size_t enough = 2 * count + 4;
	size_t none = 0;

	if (*capacity > 2 * enough && memory_grow(items_at, &none, enough, item_size))
		*capacity = enough;
}

void array_sort(void *items, size_t count, size_t item_size,
		int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_size, compare);
}
