#include "events/tracepoint_format.h"

#include <ctype.h>

#include "base/text.h"

// "char comm[16]", "__data_loc char[] path" or "void * address".
struct declaration {
	const char *type, *name;
	bool is_array;
};

static bool is_in_name(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

// Cuts `text` into the two strings.
static bool declaration_parse(char *text, struct declaration *ret)
{
	char *end = text + strlen(text), *bracket = strchr(text, '[');

	if (bracket && end[-1] == ']')
		end = bracket;
	while (end > text && end[-1] == ' ')
		end--;

	char *name = end;
	while (name > text && is_in_name(name[-1]))
		name--;
	if (name == end || name == text)
		return false;

	// The type needs the name's first byte for its NUL; the byte after the name is spare.
	memmove(name + 1, name, (size_t)(end - name));
	end[1] = *name = '\0';
	*ret = (struct declaration){ text + strspn(text, " "), name + 1, bracket };
	return true;
}

static enum field_kind kind_of(const struct declaration *declared, const struct field *field,
			       bool is_signed)
{
	const uint32_t size = field->size;

	if (declared->is_array && strstr(declared->type, "char") &&
	    !strstr(declared->type, "unsigned"))
		return FIELD_STRING;
	if (declared->is_array || field->storage != FIELD_IN_PLACE ||
	    (size != 1 && size != 2 && size != 4 && size != 8))
		return FIELD_BYTES;
	if (strchr(declared->type, '*'))
		return FIELD_POINTER;
	return is_signed ? FIELD_SIGNED : FIELD_UNSIGNED;
}

static bool is_int(const char *type)
{
	if (text_starts_with(type, "const "))
		type += strlen("const ");
	return !strcmp(type, "int ") || !strcmp(type, "pid_t ") || !strcmp(type, "clockid_t ");
}

// Takes "KEY:VALUE;" from the start of `*line`, and returns the value or NULL.
static char *take_value(char **line, const char *key)
{
	char *start = *line + strspn(*line, " \t"), *end = strchr(start, ';');

	if (!end || !text_starts_with(start, key))
		return NULL;
	*end = '\0';
	*line = end + 1;
	return start + strlen(key);
}

static bool take_number(char **line, const char *key, uint32_t *ret)
{
	char *end, *digits = take_value(line, key);
	if (!digits || !isdigit((unsigned char)*digits))
		return false;

	unsigned long long value = strtoull(digits, &end, 10);
	*ret = (uint32_t)value;
	return !*end && value <= UINT32_MAX;
}

static bool field_parse(char *line, struct field *ret)
{
	char *text = take_value(&line, "field:");
	struct declaration declared;
	uint32_t is_signed = 0; // kernels before 2.6.33 do not say

	if (!text || !take_number(&line, "offset:", &ret->offset) ||
	    !take_number(&line, "size:", &ret->size) ||
	    (*line && !take_number(&line, "signed:", &is_signed)) ||
	    !declaration_parse(text, &declared))
		return false;

	ret->name = declared.name;
	if (text_starts_with(declared.type, "__data_loc"))
		ret->storage = FIELD_LOCATED;
	if (text_starts_with(declared.type, "__rel_loc"))
		ret->storage = FIELD_LOCATED_RELATIVE;
	ret->kind = kind_of(&declared, ret, is_signed);
	ret->is_widened_int = ret->size == 8 && is_int(declared.type);
	return true;
}

static bool add_fields(struct tracepoint_format *format, char *lines)
{
	for (char *line; (line = strsep(&lines, "\n"));) {
		if (*line && !field_parse(line, &format->fields[format->field_count++]))
			return false;
	}
	return true;
}

static size_t count_lines(const char *text)
{
	size_t count = 1;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

const struct tracepoint_format *tracepoint_format_parse(const char *system, struct span text,
							struct arena *arena)
{
	static const char name_key[] = "name: ", fields_key[] = "\nformat:\n";
	struct tracepoint_format *format = arena_new(arena, 1, sizeof(*format));
	char *copy = arena_copy(arena, text.data, text.size);
	char *common = copy ? strstr(copy, fields_key) : NULL;

	if (!format || !common || strlen(copy) != text.size || !text_starts_with(copy, name_key))
		return NULL;

	const char *name = copy + strlen(name_key);
	format->name = arena_format(arena, "%s:%.*s", system, (int)strcspn(name, "\n"), name);
	common += strlen(fields_key);
	format->fields = arena_new(arena, count_lines(common), sizeof(*format->fields));

	// The fields that every event has come first, and then a blank line. They are listed last.
	char *own = strstr(common, "\n\n");
	if (own)
		*own++ = '\0';
	return format->name && format->fields && add_fields(format, own) &&
			       add_fields(format, common)
		       ? format
		       : NULL;
}
