// Writes a profile as gzipped profile.proto.
#pragma once

#include "base/pool.h"
#include "profile/profile.h"

// As `write` of struct output_format.
MUST_USE struct error *pprof_write(const struct profile *profile, struct pool *pool, int fd);
