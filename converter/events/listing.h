// Lists what a recording holds, for a message.
#pragma once

#include "base/interner.h"

// "a, b, c" from a set of strings, sorted and cut at a readable length; NULL when memory ran out.
const char *listing_of(const struct interner *words, struct arena *arena);
