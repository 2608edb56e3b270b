// The one table of flags, behind parsing, --help and suggestions.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// What a flag does to its member of struct options.
enum flag_kind {
	FLAG_SWITCH, // sets a bool
	FLAG_TEXT,   // sets a string; the last one given counts
	FLAG_JOINED, // extends a comma-separated string
	FLAG_LIST,   // appends to a string_list
	FLAG_NUMBER, // sets a uint32_t, from 1 to `limit`
};

struct flag {
	const char *name;
	char letter; // 0 if there is no short spelling
	enum flag_kind kind;
	size_t member;
	const char *argument; // as --help calls it; NULL for a switch
	const char *help;
	const char *section; // set where a new one begins
	unsigned limit;
	bool lists_formats; // in place of `help`
};

extern const struct flag flags[];
extern const size_t flag_count;

// These give NULL if there is none. `name` is without dashes.
const struct flag *flag_named(const char *name, size_t length);
const struct flag *flag_lettered(char letter);
const struct flag *flag_resembling(const char *name, size_t length);
