// Names, lines and inline frames from a binary's DWARF. Thread-safe.
//
// Nothing is built for later lookups but the index of units. Each address becomes a probe, the
// probes are sorted into their units, and each unit that has any is read by one thread:
//
//     unit_index       address -> unit
//     reader           for each unit:
//       line_table       runs the line program past the probes: file and line
//       split            finds the unit's entries, if they are in another file
//       scopes           walks the entries: the function and the inlined calls around each probe
//       functions        follows each of those to its name, if need be through type_units
//       closures         adds a place to names that would all be alike
//
// Under these, sections, unit, abbreviations, entry, forms and ranges decode the format, in
// versions 2 to 5 and the draft of 6. Numbers such as 7.5.3 in this folder are sections of the
// DWARF 5 standard.
//
// Damage is kept to the unit that has it. What stays unanswered goes on to the symbol tables.
#pragma once

#include "symbolize/query.h"

// Inflates the sections and reads the symbol table side by side, then indexes the units.
void debug_info_prepare(struct binary *bin, struct pool *pool);

// Answers those queries, for ELF addresses, that have no answer yet. Returns whether it answered
// any.
bool debug_info_answer(const struct symbol_context *context, struct binary *bin,
		       struct symbol_query *queries, size_t count);
