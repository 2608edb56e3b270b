// A compilation unit and its entries (DIEs).
#pragma once

#include <dwarf.h>

#include "symbolize/dwarf/handle.h"

// The attributes that we use. One that an entry lacks is zeroed.
struct entry {
	Dwarf_Attribute low_pc, high_pc, ranges;
	Dwarf_Attribute name, linkage_name, decl_line;
	Dwarf_Attribute origin; // its abstract origin, or else the declaration that it completes
	Dwarf_Attribute call_file, call_line;
};

struct unit {
	const struct debug_sections *sections;
	Dwarf_Die root;
	struct span bytes;
	uint16_t version;
	uint8_t type, address_size, offset_size;
	uint64_t id; // what pairs a skeleton with its split unit
	unsigned language;
	const char *folder;	// where it was compiled, or ""
	const char *split_name; // of its .dwo file, or NULL
	bool has_lines;
	uint64_t line_offset;
	uint64_t base_address;
	uint64_t addr_base, rnglists_base;
	uint64_t ranges_base, split_ranges_base; // before DWARF 5: its own, and its split unit's
};

extern const char unreadable_unit[]; // for warnings

// Reads the unit whose header is at `offset`.
bool unit_read(Dwarf *dwarf, const struct debug_sections *sections, uint64_t offset,
	       struct unit *ret);
// The offset of the unit after that at `offset`; false if none can be read there.
bool unit_skip(Dwarf *dwarf, uint64_t offset, uint64_t *next);

bool entry_read(Dwarf_Die *die, struct entry *ret);

static inline bool attribute_exists(const Dwarf_Attribute *attribute)
{
	return attribute->valp;
}

// These give NULL or 0 for an attribute that is absent or unreadable.
const char *attribute_string(Dwarf_Attribute *attribute);
uint32_t attribute_number(Dwarf_Attribute *attribute);
// A cursor at its value, for what libdw would resolve through sections that it is not shown.
struct cursor attribute_cursor(const struct unit *unit, const Dwarf_Attribute *attribute);
// A section offset or an index.
uint64_t attribute_offset(const struct unit *unit, const Dwarf_Attribute *attribute);
// False if it is of another class.
bool attribute_address(const struct unit *unit, const Dwarf_Attribute *attribute, uint64_t *ret);
// An entry of .debug_addr; all ones if there is none.
uint64_t unit_address(const struct unit *unit, uint64_t index);

// Visits the entries of a unit in order. It starts at the root, which has depth 0.
struct entry_walk {
	Dwarf_Die die;
	size_t depth;
	const uint8_t *end;
	bool failed;
};

struct entry_walk entry_walk_begin(const struct unit *unit);
// Moves to the next entry, skipping the children of this one unless `enter`.
bool entry_walk_next(struct entry_walk *walk, bool enter);
