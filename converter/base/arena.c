#include "base/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "base/poison.h"

enum {
	ALIGNMENT = 8,
	SMALLEST_BLOCK = 1 << 8, // each sampled JIT function has an arena of its own
	LARGEST_SMALL_BLOCK = 1 << 18,
	HUGE_FROM = 1 << 20, // the size of arena at which a huge page wastes little
};

struct arena_block {
	struct arena_block *next;
	bool is_huge;
	_Alignas(ALIGNMENT) char data[];
};

static void *allocate_in_new_block(struct arena *arena, size_t size)
{
	const size_t huge_size = HUGE_PAGE_SIZE - sizeof(struct arena_block);
	const bool is_huge = arena->size >= HUGE_FROM && size <= LARGEST_SMALL_BLOCK;
	size_t usual = MIN(MAX(arena->size, SMALLEST_BLOCK), LARGEST_SMALL_BLOCK);
	size_t block_size = is_huge ? huge_size : MAX(size, usual);
	struct arena_block *block =
		is_huge ? memory_take_page() : memory_new_raw(1, sizeof(*block) + block_size);
	if (!block)
		return NULL;

	POISON(block->data, block_size);
	block->is_huge = is_huge;
	block->next = arena->blocks;
	arena->blocks = block;
	arena->size += block_size;
	if (block_size - size > arena->left) {
		arena->next = block->data + size;
		arena->left = block_size - size;
	}
	return block->data;
}

static void *allocate(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2) {
		memory_note_failure();
		return NULL;
	}

	size_t padded = (MAX(size, 1) + POISON_GAP + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
	void *room = arena->next;
	if (padded > arena->left) {
		room = allocate_in_new_block(arena, padded);
	} else {
		arena->next += padded;
		arena->left -= padded;
	}
	UNPOISON(room, room ? size : 0);
	return room;
}

void *arena_new(struct arena *arena, size_t count, size_t item_size)
{
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size))
		size = SIZE_MAX;
	void *room = allocate(arena, size);
	return room ? memset(room, 0, size) : NULL;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	char *copy = allocate(arena, size + 1);
	if (!copy)
		return NULL;

	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO(free) char *text = memory_vformat(format, arguments);
	va_end(arguments);
	return text ? arena_strdup(arena, text) : NULL;
}

void arena_adopt(struct arena *arena, struct arena *other)
{
	struct arena_block **last = &other->blocks;

	while (*last)
		last = &(*last)->next;
	*last = arena->blocks;
	arena->blocks = other->blocks;
	arena->size += other->size;
	*other = (struct arena){ 0 };
}

static void release_newest(struct arena *arena)
{
	struct arena_block *block = arena->blocks;

	arena->blocks = block->next;
	if (block->is_huge)
		memory_return_page(block);
	else
		free(block);
}

void arena_release_from(struct arena *arena, const void *allocation)
{
	if (arena->blocks && arena->blocks->data == allocation)
		release_newest(arena);
}

void arena_release(struct arena *arena)
{
	while (arena->blocks)
		release_newest(arena);
	*arena = (struct arena){ 0 };
}
