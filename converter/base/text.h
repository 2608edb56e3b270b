// Text from an input is arbitrary bytes; these make it fit for each place that it is shown.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// The length of the valid UTF-8 character at `text`, or 0 at a bad byte or the final NUL.
size_t text_character(const char *text, uint32_t *code_point);
// Whether a terminal would act on the character, or reorder text because of it.
bool text_is_control(uint32_t code_point);
// Whether `text` is valid UTF-8 without control characters.
bool text_is_plain(const char *text);
// A copy in which bad bytes and control characters are spelled \xNN; NULL when memory ran out.
char *text_escape(const char *text);
// Writes what text_escape() would return, without allocating.
void text_print(FILE *out, const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
// Where `separator` and a number end the text from `start` to `end`: the separator. Else NULL.
const char *text_number_before(const char *start, const char *end, char separator);
// What follows the last slash.
const char *text_basename(const char *path);

// The ending of a noun that follows `count`.
static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
