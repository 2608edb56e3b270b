// The units of one file's .debug_info.
#pragma once

#include "base/interner.h"
#include "symbolize/dwarf/abbreviations.h"
#include "symbolize/dwarf/faults.h"
#include "symbolize/dwarf/language.h"
#include "symbolize/dwarf/sections.h"

enum {
	LAST_FINAL_VERSION = 5,
	DRAFT_VERSION = 6, // clang's -gdwarf-6 has the layout of 5
};

struct unit {
	struct unit_cache *cache;
	const struct debug_sections *sections;
	struct span bytes; // from its header on
	const uint8_t *root;
	struct encoding encoding;
	uint64_t abbreviations_offset;
	struct abbreviations *abbreviations;
	bool is_filler; // it has no entries

	uint8_t type;
	uint64_t id; // what pairs a skeleton with its split unit, or a type unit's signature
	uint64_t type_offset; // of the entry that a type unit is about
	enum language language;
	bool is_by_gcc;
	const char *folder;	// where it was compiled, or ""
	const char *split_name; // of its .dwo file, or NULL
	bool has_lines;
	uint64_t line_offset;
	struct elf_addr base_address;
	uint64_t addr_base, rnglists_base, str_offsets_base;
	uint8_t str_offset_size;
	uint64_t ranges_base, split_ranges_base; // before DWARF 5: its own, and its split unit's
};

// The units that one thread has read. Zeroed but for the first two members, it is ready.
struct unit_cache {
	const struct debug_sections *sections;
	struct unit_cache *supplement;	// of the dwz file, or NULL
	INTERNER_OF(struct unit) units; // by offset
	struct abbreviation_tables abbreviations;
	struct {
		uint64_t *items;
		size_t count, capacity;
	} starts; // of all units, once an entry has referred to another unit
};

// Forgets the units, and leaves the cache ready.
void unit_cache_clear(struct unit_cache *cache);

// These give NULL if the unit is unreadable, or memory ran out.
struct unit *unit_at(struct unit_cache *cache, uint64_t offset);
struct unit *unit_around(struct unit_cache *cache, uint64_t offset);
// Why unit_at() has just given NULL.
enum dwarf_fault unit_fault_at(const struct unit_cache *cache, uint64_t offset);
// What to report for a fault that was met in the unit: it is no damage if the unit is newer than
// we.
enum dwarf_fault unit_explain(const struct unit *unit, enum dwarf_fault fault);

// For a look at a unit without a cache. Only its `sections` need be set.
bool unit_read_header(struct unit *unit, uint64_t offset);

static inline bool unit_is_type(const struct unit *unit)
{
	return unit->type == DW_UT_type || unit->type == DW_UT_split_type;
}

// The offset of the unit after that at `offset`; false if none can be read there.
bool unit_skip(const struct debug_sections *sections, uint64_t offset, uint64_t *next);

// An entry of .debug_addr; all ones if there is none.
struct elf_addr unit_address(const struct unit *unit, uint64_t index);

// These give NULL, 0 or false for an attribute that is absent, unreadable, of another class or
// longer than MAX_NAME_SIZE.
const char *attribute_string(const struct unit *unit, struct attribute attribute);
uint32_t attribute_number(struct attribute attribute);
bool attribute_address(const struct unit *unit, struct attribute attribute, struct elf_addr *ret);
// Whether it refers to a string that is overwritten or outside its table.
bool attribute_string_is_damaged(const struct unit *unit, struct attribute attribute);

// How many of the sorted `offsets` are no greater than `limit`.
size_t offsets_up_to(const uint64_t *offsets, size_t count, uint64_t limit);
