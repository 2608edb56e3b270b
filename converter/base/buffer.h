// A growing array of bytes. ARRAY_RESERVE() makes room in it for a caller that writes in place.
#pragma once

#include "base/cursor.h"
#include "base/memory.h"

// A zeroed struct is empty.
struct buffer {
	uint8_t *items;
	size_t count, capacity;
};

// False when memory ran out.
MUST_USE static inline bool buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!ARRAY_RESERVE(buffer, buffer->count + size))
		return false;
	if (size && buffer->items)
		memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
	return true;
}

MUST_USE static inline bool buffer_append_text(struct buffer *buffer, const char *text)
{
	return buffer_append(buffer, text, strlen(text));
}

static inline struct span buffer_span(const struct buffer *buffer)
{
	return (struct span){ buffer->items, buffer->count };
}

static inline void buffer_release(struct buffer *buffer)
{
	free(buffer->items);
}
