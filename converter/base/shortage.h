// Tells whether memory or descriptors ran out anywhere during some work.
//
// A file that could not be opened for lack of either may be treated as missing, so long as the
// failure is noted: whoever began the work finds it with shortage_check().
#pragma once

#include <stdint.h>

#include "base/error.h"

struct shortage_mark {
	uint64_t memory, descriptors;
};

// Takes note if `result` is an errno value that tells of a shortage. Returns it.
int shortage_note(int result);

struct shortage_mark shortage_mark(void);
bool shortage_since(struct shortage_mark mark);
// An error that names what has run out since the mark, or NULL.
MUST_USE struct error *shortage_check(struct shortage_mark mark);
