#include "cli/json.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/io.h"
#include "base/text.h"

PRINTF_LIKE(2, 3)
static void append(struct json *json, const char *format, ...)
{
	enum {
		LONGEST_PIECE = 128
	};
	char piece[LONGEST_PIECE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(piece, sizeof(piece), format, arguments);
	va_end(arguments);
	json->failed = json->failed || !buffer_append_text(&json->text, piece);
}

static void begin_line(struct json *json)
{
	append(json, "\n%*s", (int)json->depth * 2, "");
}

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		append(json, ",");
	if (json->depth)
		begin_line(json);
	if (key)
		append(json, "\"%s\": ", key);
	json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	append(json, "%c", bracket);
	json->depth++;
	json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
	json->depth--;
	if (json->needs_comma)
		begin_line(json);
	append(json, "%c%s", bracket, json->depth ? "" : "\n");
	json->needs_comma = true;
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (!text) {
		append(json, "null");
		return;
	}
	append(json, "\"");
	while (*text) {
		uint32_t code_point;
		size_t length = text_character(text, &code_point);
		if (!length)
			append(json, "\\\\x%02x", (uint8_t)*text);
		else if (text_is_control(code_point))
			append(json, "\\u%04" PRIx32, code_point);
		else
			append(json, "%s%.*s", strchr("\"\\", *text) ? "\\" : "", (int)length,
			       text);
		text += MAX(length, 1);
	}
	append(json, "\"");
}

void json_number(struct json *json, const char *key, uint64_t number)
{
	begin_value(json, key);
	append(json, "%" PRIu64, number);
}

void json_share(struct json *json, const char *key, uint64_t part, uint64_t whole)
{
	begin_value(json, key);
	append(json, "%.6f", whole ? (double)part / (double)whole : 0);
}

void json_bool(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	append(json, "%s", value ? "true" : "false");
}

int json_flush(struct json *json, int fd)
{
	int problem = json->failed ? ENOMEM : io_write(fd, json->text.items, json->text.count);

	json->text.count = 0;
	return problem;
}

void json_release(struct json *json)
{
	buffer_release(&json->text);
}
