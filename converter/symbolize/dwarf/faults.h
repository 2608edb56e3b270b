// What can keep DWARF from being read. Some of it is damage, and some is sound but beyond us.
#pragma once

#include "symbolize/query.h"

enum dwarf_fault {
	DWARF_SOUND,

	DWARF_DAMAGED_UNIT,
	DWARF_DAMAGED_LINES,
	DWARF_DAMAGED_RANGES,
	DWARF_DAMAGED_NAMES,
	DWARF_TOO_MANY_STEPS,

	DWARF_UNSUPPORTED_VERSION,
	DWARF_UNSUPPORTED_FORM,
	DWARF_UNSUPPORTED_DEPTH,
};

// Does nothing for DWARF_SOUND.
void dwarf_fault_warn(const struct symbol_context *context, const char *path,
		      enum dwarf_fault fault);
