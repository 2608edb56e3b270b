// Where perf maps and jitdumps are.
#pragma once

#include "base/mapped_file.h"
#include "symbolize/query.h"

// Opens what process `pid` knew as `path`: under the symfs, else under that process's root if it is
// still running here, else at `path`. Returns 0, or the reason for file_problem().
int jit_file_open(const struct symbol_context *context, uint32_t pid, const char *path,
		  struct mapped_file *ret);
// The same for /tmp/perf-PID.map, which a contained process names by the pid that it sees.
int jit_file_open_map(const struct symbol_context *context, uint32_t pid, struct mapped_file *ret);
