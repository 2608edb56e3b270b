// Names for functions that have lost theirs, so that each is still one node in a profile.
#pragma once

#include "symbolize/query.h"

// Answers open queries, for ELF addresses, with "[FILE+0xSTART]" wherever the unwind tables say
// that a function begins at START. `path` is the recorded one. Returns how many it answered.
// Thread-safe.
size_t unnamed_functions_answer(struct binary *bin, const char *path, struct arena *arena,
				struct symbol_query *queries, size_t count);
