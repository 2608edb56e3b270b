#include "events/tracepoint_syntax.h"

#include <stdio.h>

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
#define NUMBER "%9[0-9]" // one that fits an int
// The library expands three old macros with such names wherever it meets them.
#define MACRO_MARK "_PR_FMT"

static void blank_attributes(char *text)
{
	for (char *end; (text = strstr(text, "__attribute__")) && (end = strstr(text, "))"));)
		memset(text, ' ', (size_t)(end - text) + strspn(end, ")"));
}

// Makes "u8 buf[2][1 << 3]" into "u8 buf[]". The field's size tells all that its bounds would.
static bool reduce_declaration(char *text)
{
	blank_attributes(text);

	char *bracket = text + strspn(text, WORD_LETTERS " *");
	char *closing = strrchr(bracket, ']');
	if (*bracket && (*bracket != '[' || !closing))
		return false;
	if (closing)
		memmove(bracket + 1, closing, strlen(closing) + 1);

	// A type, a name, and after any brackets nothing or, as in "char[] path", the true name.
	const char *type = text + strspn(text, " ");
	const char *gap = type + strspn(type, WORD_LETTERS), *end = bracket;
	const char *rest = closing ? bracket + 2 + strspn(bracket + 2, " ") : "";
	while (end > gap && end[-1] == ' ')
		end--;
	return gap > type && end > gap && end[-1] != '*' && !rest[strspn(rest, WORD_LETTERS)] &&
	       !strstr(text, "__attribute__");
}

// False only when memory ran out.
static bool append_field(struct buffer *out, const char *line, bool *lacks_fields)
{
	char declaration[1024], offset[10], size[10], is_signed[2] = "0";
	int end = 0;

	if (sscanf(line, " field:%1023[^;]; offset:" NUMBER "; size:" NUMBER "; %n", declaration,
		   offset, size, &end) != 3 ||
	    !end || (line[end] && sscanf(line + end, "signed:%1[01]", is_signed) != 1) ||
	    strstr(line, MACRO_MARK) || !reduce_declaration(declaration)) {
		*lacks_fields = true;
		return true;
	}

	AUTO(free)
	char *field = memory_format("\tfield:%s;\toffset:%s;\tsize:%s;\tsigned:%s;\n", declaration,
				    offset, size, is_signed);
	return field && buffer_append_text(out, field);
}

bool tracepoint_syntax_reduce(char *text, struct buffer *ret, bool *lacks_fields)
{
	static const char ending[] = "\n\nprint fmt: \"\"\n";
	char name[256];
	int end = 0;

	if (sscanf(text, "name: %255[" WORD_LETTERS "] ID: %*[0-9] format:%n", name, &end) != 1 ||
	    !end || strstr(name, MACRO_MARK) || !buffer_append_text(ret, "name: ") ||
	    !buffer_append_text(ret, name) || !buffer_append_text(ret, "\nID: 1\nformat:\n"))
		return false;
	text += end;
	for (const char *line; (line = strsep(&text, "\n"));) {
		if (*line && !append_field(ret, line, lacks_fields))
			return false;
	}
	return buffer_append(ret, ending, sizeof(ending));
}
