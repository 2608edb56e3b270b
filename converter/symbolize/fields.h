// Taking apart the lines of kallsyms and perf maps: hexadecimal numbers and words between blanks.
#pragma once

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
	size_t size = 0;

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
	uint64_t value = 0;
	bool is_bad = false;

	for (size_t i = first; i < word.size; i++) {
		unsigned digit = word.data[i] - (unsigned)'0';
		unsigned letter = (word.data[i] | 0x20U) - 'a';

		is_bad |= (digit > 9 && letter > 5) || value >> 60;
		value = value << 4 | (digit <= 9 ? digit : letter + 10);
	}
	if (is_bad)
		cursor_fail(in);
	return value;
}
