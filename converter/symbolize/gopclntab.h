// Names, lines and inline frames from the table that Go's runtime keeps even in a stripped binary.
#pragma once

#include "symbolize/query.h"

// Answers those queries, for ELF addresses, that have no answer yet. Returns whether it answered
// any. Cheap on a binary that is not Go's. Thread-safe.
bool gopclntab_answer(const struct symbol_context *context, struct binary *bin,
		      struct symbol_query *queries, size_t count);
