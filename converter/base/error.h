// A function that can fail returns NULL, or an error that the caller owns.
#pragma once

#include <stdbool.h>

#include "base/macros.h"

#define RETURNS_ERROR MUST_USE __attribute__((returns_nonnull))

struct error;

RETURNS_ERROR struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2);
// The fault lies in the command line, not in an input.
RETURNS_ERROR struct error *error_usage(const char *format, ...) PRINTF_LIKE(1, 2);
// "MESSAGE: what `number` means"
RETURNS_ERROR struct error *error_system(int number, const char *format, ...) PRINTF_LIKE(2, 3);
RETURNS_ERROR struct error *error_no_memory(void);
// "CONTEXT: the message of `cause`", which is consumed.
RETURNS_ERROR struct error *error_wrap(struct error *cause, const char *format, ...)
	PRINTF_LIKE(2, 3);

// May hold any bytes that an input did: print it through base/text.h.
const char *error_message(const struct error *err);
bool error_is_usage(const struct error *err);
void error_free(struct error *err);
DEFINE_AUTO(error_free, struct error)

// Returns from the calling function if `call` fails.
#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (failure_)                    \
			return failure_;         \
	} while (0)
