// The units of one file's .debug_info.
#pragma once

#include "base/interner.h"
#include "symbolize/dwarf/abbreviations.h"
#include "symbolize/dwarf/sections.h"

struct unit {
	struct unit_cache *cache;
	const struct debug_sections *sections;
	struct span bytes; // from its header on
	const uint8_t *root;
	struct encoding encoding;
	struct abbreviations *abbreviations;

	uint8_t type;
	uint64_t id; // what pairs a skeleton with its split unit
	uint64_t language;
	const char *folder;	// where it was compiled, or ""
	const char *split_name; // of its .dwo file, or NULL
	bool has_lines;
	uint64_t line_offset;
	struct elf_addr base_address;
	uint64_t addr_base, rnglists_base, str_offsets_base;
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
extern const char unreadable_unit[]; // for warnings

// The offset of the unit after that at `offset`; false if none can be read there.
bool unit_skip(const struct debug_sections *sections, uint64_t offset, uint64_t *next);

// An entry of .debug_addr; all ones if there is none.
struct elf_addr unit_address(const struct unit *unit, uint64_t index);

// These give NULL, 0 or false for an attribute that is absent, unreadable, of another class or
// longer than MAX_NAME_SIZE.
const char *attribute_string(const struct unit *unit, struct attribute attribute);
uint32_t attribute_number(struct attribute attribute);
bool attribute_address(const struct unit *unit, struct attribute attribute, struct elf_addr *ret);

// How many of the sorted `offsets` are no greater than `limit`.
size_t offsets_up_to(const uint64_t *offsets, size_t count, uint64_t limit);
