// Names for JIT code from /tmp/perf-PID.map.
#pragma once

#include "symbolize/query.h"

// Answers queries for virtual addresses in process `pid`. Returns whether it has a map.
// Thread-safe.
bool perf_map_answer(const struct symbol_context *context, uint32_t pid,
		     struct symbol_query *queries, size_t count);
