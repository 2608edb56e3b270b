// Names for JIT code from /tmp/perf-PID.map.
#pragma once

#include "base/mapped_file.h"
#include "symbolize/query.h"

// Whether process `pid` left a map, be it readable or not.
bool perf_map_exists(const struct symbol_context *context, uint32_t pid);

// Answers queries for virtual addresses in process `pid`. Returns whether it has a map.
// Thread-safe.
bool perf_map_answer(const struct symbol_context *context, uint32_t pid,
		     struct symbol_query *queries, size_t count);

struct perf_map_damage {
	size_t bad_lines;
	bool is_unfinished; // the last line has no end, and a name may have been lost or cut with
			    // it
};

// The same for the text of a map. If that is `file`'s, it does not stay in memory; else pass NULL.
struct perf_map_damage perf_map_search(struct span text, const struct mapped_file *file,
				       struct arena *arena, struct symbol_query *queries,
				       size_t count);
