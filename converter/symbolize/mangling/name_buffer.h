// Where a demangler puts its text.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "symbolize/demangle.h"

// It is large, so clear it rather than zero it.
struct name_buffer {
	size_t size;
	bool has_overflowed;
	char text[MAX_DEMANGLED_SIZE]; // always with room for a NUL
};

static inline void name_buffer_clear(struct name_buffer *out)
{
	out->size = 0;
	out->has_overflowed = false;
}

static inline void name_buffer_add(struct name_buffer *out, const char *text, size_t size)
{
	if (size >= sizeof(out->text) - out->size) {
		out->has_overflowed = true;
	} else if (size) {
		memcpy(out->text + out->size, text, size);
		out->size += size;
	}
}

static inline void name_buffer_put(struct name_buffer *out, const char *text)
{
	name_buffer_add(out, text, strlen(text));
}

static inline char *name_buffer_string(struct name_buffer *out)
{
	out->text[out->size] = '\0';
	return out->text;
}
