// Names, lines and inline frames from a binary's DWARF. Thread-safe.
#pragma once

#include "symbolize/query.h"

// Inflates the sections and reads the symbol table side by side, then indexes the units.
void debug_info_prepare(struct binary *bin, struct pool *pool);

// Answers those queries, for ELF addresses, that have no answer yet. Returns whether it answered
// any.
bool debug_info_answer(const struct symbol_context *context, struct binary *bin,
		       struct symbol_query *queries, size_t count);
