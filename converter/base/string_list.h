// A growing array of strings that are owned elsewhere. Add to it with ARRAY_PUSH().
#pragma once

#include "base/memory.h"

// A zeroed struct is empty.
struct string_list {
	const char **items;
	size_t count, capacity;
};

static inline void string_list_release(struct string_list *list)
{
	free(list->items);
}
