// A growing array of strings that are owned elsewhere. Add to it with ARRAY_PUSH().
#pragma once

#include <string.h>

#include "base/memory.h"

// A zeroed struct is empty.
struct string_list {
	const char **items;
	size_t count, capacity;
};

static inline bool string_list_holds(const struct string_list *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++) {
		if (!strcmp(list->items[i], text))
			return true;
	}
	return false;
}

static inline void string_list_release(struct string_list *list)
{
	free(list->items);
}
