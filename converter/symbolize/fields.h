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

#define EACH_BYTE (UINT64_MAX / UINT8_MAX)

// How many bytes come before the first that is a space or below. It looks at eight at a time, and
// stops short where fewer are left.
static inline size_t field_printable_size(const uint8_t *at, size_t left)
{
	size_t size = 0;

	for (; size + 8 <= left; size += 8) {
		const uint64_t bytes = load_u64(at + size, false);
		const uint64_t stops = (bytes - EACH_BYTE * (' ' + 1)) & ~bytes & EACH_BYTE * 0x80;
		if (stops)
			return size + (size_t)__builtin_ctzll(stops) / 8;
	}
	return size;
}

// The value of eight lower-case hexadecimal digits; false if they are anything else.
static inline bool field_eight_digits(const uint8_t *at, uint64_t *ret)
{
	const uint64_t bytes = load_u64(at, true);
	uint64_t digits =
		((bytes & EACH_BYTE * 15) + 9 * (bytes >> 6 & EACH_BYTE)) & EACH_BYTE * 15;
	const uint64_t letters = (digits + EACH_BYTE * 6) >> 4 & EACH_BYTE;
	const uint64_t spelled = digits + EACH_BYTE * '0' + letters * ('a' - '0' - 10);

	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
	*ret = (uint32_t)(digits | digits >> 16);
	return spelled == bytes;
}

// The next word and the blanks after it. A missing word is an overrun.
static inline struct span field_word(struct cursor *in)
{
	size_t size = field_printable_size(in->at, in->left);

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
