// What perf maps and jitdumps have in common: where they are, and how their names are shown.
#pragma once

#include "base/mapped_file.h"
#include "symbolize/query.h"

// Opens what process `pid` knew as `path`: under the symfs, else under that process's root if it is
// still running here, else at `path`. Returns 0, or the reason for file_problem().
int jit_file_open(const struct symbol_context *context, uint32_t pid, const char *path,
		  struct mapped_file *ret);
// The same for /tmp/perf-PID.map, which a contained process names by the pid that it sees.
int jit_file_open_map(const struct symbol_context *context, uint32_t pid, struct mapped_file *ret);

// A frame for a function that its runtime called `name`; NULL when memory ran out.
struct source_frame *jit_frame_new(struct arena *arena, struct span name);
