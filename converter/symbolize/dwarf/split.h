// Split DWARF: the unit that a skeleton stands for, from a .dwp package or else its .dwo file.
#pragma once

#include "symbolize/dwarf/unit.h"
#include "symbolize/query.h"

// A zeroed one is closed.
struct split_unit {
	struct unit *unit;
	struct debug_sections sections;
	struct unit_cache cache;
	struct elf_file *file; // NULL for a package, which the binary owns
	const char *path;
};

// Warns if it is nowhere to be found.
bool split_unit_open(struct split_unit *split, struct binary_finder *finder, struct binary *bin,
		     const struct unit *skeleton);
void split_unit_close(struct split_unit *split);
