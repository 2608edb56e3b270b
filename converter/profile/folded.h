// Writes a profile's default column as folded stacks: sorted lines of "root;caller;leaf VALUE".
#pragma once

#include "profile/profile.h"

// An error does not name the file: the caller knows it.
MUST_USE struct error *folded_write(const struct profile *profile, int fd);
