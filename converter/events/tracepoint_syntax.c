#include "events/tracepoint_syntax.h"

#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

static bool take(const char **at, const char *expected)
{
	bool is_there = text_starts_with(*at, expected);

	*at += is_there ? strlen(expected) : 0;
	return is_there;
}

static bool take_run(const char **at, const char *letters)
{
	size_t length = strspn(*at, letters);

	*at += length;
	return length;
}

// One that fits an int.
static bool take_number(const char **at)
{
	return strspn(*at, DIGITS) <= 9 && take_run(at, DIGITS);
}

// "char comm[16]", "__data_loc char[] path" or "const char * name"
static bool take_declaration(const char **at)
{
	bool may_have_brackets =
		text_starts_with(*at, "__data_loc ") || text_starts_with(*at, "__rel_loc ");

	for (bool has_type = false;; has_type = true) {
		if (text_starts_with(*at, "__attribute__") || strchr(DIGITS, **at) ||
		    !take_run(at, WORD_LETTERS))
			return false;
		if (may_have_brackets && has_type && take(at, "[] "))
			return take_run(at, WORD_LETTERS);
		if (has_type && take(at, "[")) {
			take_run(at, WORD_LETTERS " +-*/()");
			return !may_have_brackets && take(at, "]");
		}
		if (has_type && **at == ';')
			return true;
		if (!take_run(at, " *"))
			return false;
	}
}

static bool take_fields(const char **at)
{
	while (take(at, "\tfield:")) {
		if (!take_declaration(at) || !take(at, ";\toffset:") || !take_number(at) ||
		    !take(at, ";\tsize:") || !take_number(at) ||
		    (take(at, ";\tsigned:") && !take_number(at)) || !take(at, ";\n"))
			return false;
	}
	return take(at, "\n");
}

void tracepoint_syntax_blank_attributes(char *text)
{
	static const char opening[] = "__attribute__((";

	for (; (text = strstr(text, opening)); text++) {
		const char *end = text + strlen(opening);
		if (take_run(&end, WORD_LETTERS) && take(&end, "))"))
			memset(text, ' ', (size_t)(end - text));
	}
}

bool tracepoint_syntax_is_sound(const char *text)
{
	const char *at = text;

	// The library expands three old macros with such names wherever it meets them.
	if (strstr(text, "_PR_FMT"))
		return false;
	if (!take(&at, "name: ") || !take_run(&at, WORD_LETTERS) || !take(&at, "\nID: ") ||
	    !take_number(&at) || !take(&at, "\nformat:\n"))
		return false;
	// First those that every event has, then its own.
	for (int list = 0; list < 2; list++) {
		if (!take_fields(&at))
			return false;
	}
	return !strcmp(at, "print fmt: \"\"\n");
}
