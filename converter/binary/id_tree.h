// Folders that file things by build ID, as in .build-id/ab/cdef.debug.
//
// The system's debug folders are laid out so, and perf's cache too (Linux's
// tools/perf/util/build-id.c):
//
//     .build-id/ab/cdef...  ->  PATH/ID/elf, and perhaps debug
//                               [vdso]/ID/vdso
//                               [kernel.kallsyms]/ID/kallsyms
//
// The cached file may be a hard link that has been overwritten since, so its ID must be checked.
#pragma once

#include "base/build_id.h"

// The path for `id` below `root`, whether or not anything is there. An ID that perf padded or cut
// also finds the entry for the true one. NULL when memory ran out; release it with free().
char *id_tree_path(const char *root, const struct build_id *id, const char *suffix);

// The path of the file `name`, such as "elf", in an entry of perf's build-ID cache. An entry is a
// folder, or in an old cache the file itself. NULL if `entry` is; release it with free().
char *id_tree_cached_file(const char *entry, const char *name);
