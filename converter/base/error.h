// A function that can fail returns NULL, or an error that the caller owns.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

#define RETURNS_ERROR MUST_USE __attribute__((returns_nonnull))

struct error;

// Whose fault it is, and so whether trying again could help.
enum error_code {
	ERROR_INPUT,	// a file is not what it should be
	ERROR_USAGE,	// the command line is wrong
	ERROR_LIMIT,	// the input may be sound, but is past a limit that the message names
	ERROR_SHORTAGE, // memory or descriptors ran out
	ERROR_SYSTEM,	// a call to the system failed for another reason
};

// These three give ERROR_INPUT, ERROR_USAGE and ERROR_LIMIT.
RETURNS_ERROR struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2);
RETURNS_ERROR struct error *error_usage(const char *format, ...) PRINTF_LIKE(1, 2);
RETURNS_ERROR struct error *error_limit(const char *format, ...) PRINTF_LIKE(1, 2);
// "MESSAGE: what `number` means"
RETURNS_ERROR struct error *error_system(int number, const char *format, ...) PRINTF_LIKE(2, 3);
// It needs no memory, and names any limit that the user has set on it.
RETURNS_ERROR struct error *error_no_memory(void);
// "CONTEXT: the message of `cause`", which is consumed, and gives its code.
RETURNS_ERROR struct error *error_wrap(struct error *cause, const char *format, ...)
	PRINTF_LIKE(2, 3);
RETURNS_ERROR struct error *error_copy(const struct error *err);

// May hold any bytes that an input did: print it through base/text.h.
const char *error_message(const struct error *err);
enum error_code error_code(const struct error *err);
void error_free(struct error *err);
DEFINE_AUTO(error_free, struct error)

// Returns from the calling function if `call` fails.
#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (failure_)                    \
			return failure_;         \
	} while (0)
