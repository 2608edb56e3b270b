#include "base/text.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

size_t text_character(const char *text, uint32_t *code_point)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*code_point = bytes[0];
	if (bytes[0] < 0x80)
		return bytes[0] != 0;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t value = bytes[0] & (0x7fu >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3fu);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*code_point = value;
	return length;
}

bool text_is_control(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
	       (code_point >= 0x2028 && code_point <= 0x202e) ||
	       (code_point >= 0x2066 && code_point <= 0x2069);
}

// How many leading bytes can be shown as they are.
static size_t plain_length(const char *text)
{
	for (size_t at = 0;;) {
		while (text[at] >= ' ' && text[at] <= '~')
			at++;

		uint32_t code_point;
		size_t length = text_character(text + at, &code_point);
		if (!length || text_is_control(code_point))
			return at;
		at += length;
	}
}

bool text_is_plain(const char *text)
{
	return !text[plain_length(text)];
}

char *text_escape(const char *text)
{
	enum {
		ESCAPE_LENGTH = 4
	};
	char *escaped = memory_new_raw(strlen(text) + 1, ESCAPE_LENGTH), *out = escaped;
	if (!escaped)
		return NULL;

	for (;;) {
		size_t length = plain_length(text);
		out = mempcpy(out, text, length);
		text += length;
		if (!*text)
			break;
		out += snprintf(out, ESCAPE_LENGTH + 1, "\\x%02x", (uint8_t)*text++);
	}
	*out = '\0';
	return escaped;
}

void text_print(FILE *out, const char *text)
{
	while (*text) {
		size_t length = plain_length(text);
		fwrite(text, 1, length, out);
		text += length;
		if (*text)
			fprintf(out, "\\x%02x", (uint8_t)*text++);
	}
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

const char *text_number_before(const char *start, const char *end, char separator)
{
	const char *at = end;

	while (at > start && isdigit((unsigned char)at[-1]))
		at--;
	return at < end && at > start && at[-1] == separator ? at - 1 : NULL;
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
