// Files from the servers that DEBUGINFOD_URLS names. The library is loaded on first use.
#pragma once

#include "base/build_id.h"

enum debuginfod_kind {
	DEBUGINFOD_EXECUTABLE,
	DEBUGINFOD_DEBUG_FILE,
};

// Returns the path of the downloaded copy, to be released with free(), or NULL and a `problem`.
char *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id, const char **problem);
