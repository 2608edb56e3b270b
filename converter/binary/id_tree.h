// Folders that file things by build ID, as in .build-id/ab/cdef.debug.
#pragma once

#include "base/build_id.h"

// The path for `id` below `root`, whether or not anything is there. An ID that perf padded or cut
// also finds the entry for the true one. NULL when memory ran out; release it with free().
char *id_tree_path(const char *root, const struct build_id *id, const char *suffix);
