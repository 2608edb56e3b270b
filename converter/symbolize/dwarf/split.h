// Split DWARF: the unit that a skeleton stands for, from a .dwp package or else its .dwo file.
//
// With -gsplit-dwarf the linker never sees most of the DWARF. The two halves have the same id:
//
//     in the binary   the skeleton unit, the line table and .debug_addr
//     in the .dwo     the entries and their strings, with indexes in place of addresses
#pragma once

#include "symbolize/dwarf/type_units.h"
#include "symbolize/query.h"

// A zeroed one is closed.
struct split_unit {
	struct unit *unit;
	struct debug_sections sections;
	struct unit_cache cache;
	struct type_units types;
	struct elf_file *file; // NULL for a package, which the binary owns
	const char *path;
};

// Warns if it is nowhere to be found.
bool split_unit_open(struct split_unit *split, struct binary_finder *finder, struct binary *bin,
		     const struct unit *skeleton);
void split_unit_close(struct split_unit *split);
