// Answers the probes of one unit after another. Each thread has a reader of its own.
#pragma once

#include "symbolize/dwarf/closures.h"
#include "symbolize/dwarf/functions.h"
#include "symbolize/dwarf/line_table.h"
#include "symbolize/dwarf/split.h"

// A binary's DWARF, which all readers share.
struct debug_source {
	struct binary *bin;
	struct elf_file *file;
	struct debug_sections sections, supplement;
};

struct unit_reader {
	const struct debug_source *source;
	const struct symbol_context *context;
	struct arena *arena; // for the answers
	uint64_t allowance;

	struct unit_cache units, supplement_units;
	struct type_units types;
	struct line_table lines;
	struct function_namer namer;
	struct closures closures; // of the unit that is being read
};

void unit_reader_open(struct unit_reader *reader, const struct debug_source *source,
		      const struct symbol_context *context, struct arena *arena,
		      uint64_t allowance);
// The probes are all in one unit. It does nothing once the allowance is spent.
void unit_reader_answer(struct unit_reader *reader, struct probes probes);
void unit_reader_close(struct unit_reader *reader);
