// Many small allocations that never move and are released together. Not thread-safe.
#pragma once

#include <stddef.h>

#include "base/macros.h"

// A zeroed arena is empty.
struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
	size_t size; // of all blocks
};

// Zeroed and aligned to 8 bytes; NULL when memory ran out.
MUST_USE void *arena_new(struct arena *arena, size_t count, size_t item_size);
// A copy followed by a NUL.
MUST_USE void *arena_copy(struct arena *arena, const void *data, size_t size);
MUST_USE char *arena_strdup(struct arena *arena, const char *text);
MUST_USE char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

// Makes `arena` the owner of everything in `other`, which is left empty.
void arena_adopt(struct arena *arena, struct arena *other);
// For one who uses up an arena from its newest allocation to its oldest: `allocation` and all later
// ones are done with. Nothing more may be allocated.
void arena_release_from(struct arena *arena, const void *allocation);
void arena_release(struct arena *arena);
