// Reads a mangled name from left to right. As with a cursor, a failure sticks: from then on the
// name seems to have ended, so a parser reads like its grammar and checks once.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum {
	MAX_NAME_DEPTH = 512, // of a parser's recursion
	MAX_NAME_NUMBER = 1 << 24,
};

struct scanner {
	const char *at;
	bool failed;
	unsigned depth;
};

static inline void scanner_fail(struct scanner *in)
{
	in->at = "";
	in->failed = true;
}

// Whether the next character is one of `characters`.
static inline bool scanner_sees(const struct scanner *in, const char *characters)
{
	return *in->at && strchr(characters, *in->at);
}

static inline bool scanner_sees_digit(const struct scanner *in)
{
	return isdigit((unsigned char)*in->at);
}

static inline bool scanner_take(struct scanner *in, const char *token)
{
	const size_t size = strlen(token);

	if (*in->at != *token || strncmp(in->at, token, size))
		return false;
	in->at += size;
	return true;
}

static inline void scanner_expect(struct scanner *in, const char *token)
{
	if (!scanner_take(in, token))
		scanner_fail(in);
}

// For the loop over a list: takes the token that ends it, or says that an item comes first.
static inline bool scanner_has_item(struct scanner *in, const char *end)
{
	if (!*in->at)
		scanner_fail(in);
	return !in->failed && !scanner_take(in, end);
}

// In decimal.
static inline size_t scanner_number(struct scanner *in)
{
	size_t number = 0;

	if (!scanner_sees_digit(in))
		scanner_fail(in);
	while (scanner_sees_digit(in) && number < MAX_NAME_NUMBER)
		number = number * 10 + (size_t)(*in->at++ - '0');
	return number;
}

// Steps over `size` characters and returns them, or fails and returns NULL.
static inline const char *scanner_text(struct scanner *in, size_t size)
{
	if (in->failed || strnlen(in->at, size) < size) {
		scanner_fail(in);
		return NULL;
	}
	in->at += size;
	return in->at - size;
}

// If this gives true, decrement `depth` on the way out.
static inline bool scanner_descend(struct scanner *in)
{
	if (in->depth == MAX_NAME_DEPTH || !*in->at)
		scanner_fail(in);
	in->depth += !in->failed;
	return !in->failed;
}
