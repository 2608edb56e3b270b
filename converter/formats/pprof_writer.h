// Writes a profile as gzipped profile.proto. Equal profiles give equal bytes.
#pragma once

#include "base/pool.h"
#include "profile/profile.h"

// An error does not name the file: the caller knows it.
MUST_USE struct error *pprof_write(const struct profile *profile, struct pool *pool, int fd);
