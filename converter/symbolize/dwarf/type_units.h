// Type units, by signature.
//
// With -fdebug-types-section a class is described in a unit of its own (3.1.4). The unit that has
// its functions' code keeps a stub, which may lack the class's name and namespaces:
//
//     function --specification--> declaration in the stub --signature--> class in its namespace
//
// Type units are in .debug_info, or before version 5 in .debug_types.
#pragma once

#include "symbolize/dwarf/entry.h"

// Those of one file. Zeroed but for the first three members, it is ready.
struct type_units {
	struct elf_file *file;
	const struct debug_sections *sections; // not for a package
	bool is_package;

	bool is_indexed;
	INTERNER_OF(struct type_place) places; // by signature
};

void type_units_release(struct type_units *types);

// A zeroed one is closed.
struct type_unit {
	struct entry type;
	struct debug_sections sections;
	struct unit_cache cache;
};

// False if there is none, or memory ran out. Close it either way.
bool type_unit_open(struct type_unit *unit, struct type_units *types, uint64_t signature);
void type_unit_close(struct type_unit *unit);
