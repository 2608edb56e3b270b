// What the mapping records of simpleperf mean, where that is not what they would in perf's.
#pragma once

#include "perfdata/record.h"
#include "timeline/mapping.h"

// Rewrites a user mapping as perf would have it. Returns its kind.
enum object_kind simpleperf_interpret_mmap(const struct stored_files *files,
					   struct mmap_record *mmap);

// simpleperf leaves out anonymous mappings while it follows Java code. If the process has a stored
// symbol map, this gives one that spans the code in it.
bool simpleperf_mmap_of_symbol_map(const struct stored_files *files, uint32_t pid,
				   struct mmap_record *ret);
