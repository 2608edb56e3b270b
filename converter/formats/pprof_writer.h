// Writes a profile as gzipped profile.proto.
#pragma once

#include "base/pool.h"
#include "formats/gzip.h"
#include "profile/profile.h"

// As `write` of struct output_format.
MUST_USE struct error *pprof_write(const struct profile *profile, enum gzip_method method,
				   struct pool *pool, int fd);
