// The entries (DIEs) of a unit.
//
// libdw is not used: it takes a lock for each entry, parses abbreviations anew, and crashes when
// some of its allocations fail.
//
// They form a tree, written parent first. A code of 0 ends each list of children:
//
//     unit  function  parameter  inlined call  variable  0  0  function  0
//     0     1         2          2             3               1            depth
//
// An entry states no size. To pass one, all below it must be decoded, unless it has DW_AT_sibling.
#pragma once

#include "symbolize/dwarf/unit.h"

enum {
	MAX_ENTRY_SIZE = 256 << 10 // of those that are read, and not merely stepped over
};

struct entry {
	struct unit *unit;
	const struct abbreviation *abbreviation;
	const uint8_t *start, *attributes;
};

// The attributes that we use.
enum attribute_slot {
	AT_IGNORED,
	AT_LOW_PC,
	AT_HIGH_PC,
	AT_RANGES,
	AT_NAME,
	AT_LINKAGE_NAME,
	AT_DECL_LINE,
	AT_ABSTRACT_ORIGIN,
	AT_SPECIFICATION,
	AT_SIGNATURE,
	AT_ZIG_PARENT,
	AT_CALL_FILE,
	AT_CALL_LINE,
	AT_CALL_COLUMN,
	AT_CALL_DISCRIMINATOR,
	// Only a unit's root has the rest.
	AT_LANGUAGE,
	AT_LANGUAGE_NAME,
	AT_PRODUCER,
	AT_FOLDER,
	AT_LINES,
	AT_ADDR_BASE,
	AT_RNGLISTS_BASE,
	AT_STR_OFFSETS_BASE,
	AT_SPLIT_NAME,
	AT_SPLIT_ID,
	AT_SPLIT_RANGES_BASE,
	ATTRIBUTE_COUNT,
};

// These return false for what is unreadable, or when memory ran out.
bool entry_at(struct unit *unit, const uint8_t *start, struct entry *ret);
bool entry_read(const struct entry *entry, struct attribute values[ATTRIBUTE_COUNT]);
// The entry that an attribute refers to, which may be in another unit or in the dwz file.
bool entry_follow(struct unit *unit, struct attribute reference, struct entry *ret);

// Visits what lies below an entry, in order. Begin with only `entry` set.
struct entry_walk {
	struct entry entry;
	size_t depth;
	bool failed;
	size_t unread; // of the unit, once the walk is over
};

// Moves to the next entry, skipping the children of this one unless `enter`.
bool entry_walk_next(struct entry_walk *walk, bool enter);
