// Taking apart the lines of kallsyms and perf maps: hexadecimal numbers and words between blanks.
#pragma once

#include <ctype.h>

#include "base/cursor.h"

static inline bool field_is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static inline void field_skip_blanks(struct cursor *in)
{
	while (in->left && field_is_blank(*in->at))
		cursor_skip(in, 1);
}

// Some editors end lines with a carriage return alone.
static inline uint8_t line_end_of(struct span text)
{
	return text.size && !memchr(text.data, '\n', text.size) ? '\r' : '\n';
}

// The next line, with its end.
static inline struct span line_take(struct cursor *text, uint8_t line_end)
{
	const uint8_t *end = memchr(text->at, line_end, text->left);

	return cursor_span(text, end ? (size_t)(end - text->at) + 1 : text->left);
}

// A cursor over a line, less its blanks at both ends and any byte order mark.
static inline struct cursor fields_of(struct span line)
{
	while (line.size && field_is_blank(line.data[line.size - 1]))
		line.size--;

	struct cursor in = cursor_over(line, false);
	if (in.left >= 3 && !memcmp(in.at, "\xef\xbb\xbf", 3))
		cursor_skip(&in, 3);
	field_skip_blanks(&in);
	return in;
}

// The next word and the blanks after it. A missing word is an overrun.
static inline struct span field_word(struct cursor *in)
{
	const uint64_t each_byte = UINT64_MAX / UINT8_MAX;
	size_t size = 0;

	for (; size + 8 <= in->left; size += 8) { // eight at a time, while none is a space or below
		uint64_t bytes = load_u64(in->at + size, HOST_IS_BIG_ENDIAN);
		if ((bytes - each_byte * (' ' + 1)) & ~bytes & each_byte * 0x80)
			break;
	}
	while (size < in->left && !field_is_blank(in->at[size]))
		size++;

	struct span word = cursor_span(in, size ? size : UINT64_MAX);
	field_skip_blanks(in);
	return word;
}

// The same for a number, with or without 0x. Any other word is an overrun.
static inline uint64_t field_hex(struct cursor *in)
{
	struct span word = field_word(in);
	size_t first = word.size > 2 && word.data[0] == '0' && (word.data[1] | 0x20) == 'x' ? 2 : 0;
	uint64_t value = 0, faults = 0;

	for (size_t i = first; i < word.size; i++) {
		unsigned byte = word.data[i];

		// Without branches, which would be mispredicted all the time. Letters have bit 6.
		faults |= (isxdigit((int)byte) == 0) | value >> 60;
		value = value << 4 | ((byte & 15) + 9 * (byte >> 6));
	}
	if (faults)
		cursor_fail(in);
	return value;
}
