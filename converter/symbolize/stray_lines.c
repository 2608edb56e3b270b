#include "symbolize/stray_lines.h"

#include "symbolize/fields.h"

enum {
	ADDRESS_DIGITS = 6 // more than a word or a date is likely to start with
};

static bool is_remark(struct span text)
{
	static const char *const starts[] = {
		"#", "//", ";", "Connection to ", "Shared connection to ", // ssh's closing lines
	};

	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		if (span_starts_with(text, starts[i]))
			return true;
	}
	return !text.size;
}

// A part of an entry starts with an address, or is a number and at most a type or a size.
static bool resembles_entry(struct cursor in)
{
	const size_t first = span_starts_with((struct span){ in.at, in.left }, "0x") ? 2 : 0;
	size_t end = first;

	while (end < in.left && isxdigit(in.at[end]))
		end++;
	if (first || end >= ADDRESS_DIGITS)
		return true;
	field_hex(&in);
	if (in.left == 1)
		cursor_skip(&in, 1);
	else if (in.left)
		field_hex(&in);
	return !in.overrun && !in.left;
}

enum stray_kind stray_kind_of(struct span line)
{
	const struct cursor in = fields_of(line);

	if (in.left && memchr(in.at, '\0', in.left))
		return STRAY_DAMAGE;
	if (is_remark((struct span){ in.at, in.left }))
		return STRAY_REMARK;
	return resembles_entry(in) ? STRAY_DAMAGE : STRAY_PROSE;
}

size_t stray_lines_add(struct stray_lines *strays, struct span line)
{
	const enum stray_kind kind = stray_kind_of(line);

	strays->prose += kind == STRAY_PROSE;
	return kind == STRAY_DAMAGE;
}

// Without a byte order mark, every other byte of ASCII text is zero.
bool list_is_utf16(struct span text)
{
	const uint8_t *at = text.data;

	return span_starts_with(text, "\xff\xfe") || span_starts_with(text, "\xfe\xff") ||
	       (text.size >= 4 && !at[0] != !at[1] && !at[0] == !at[2] && !at[1] == !at[3]);
}
