// The addresses that an entry covers.
//
// libdw's own reader finds a split unit's bases only through a skeleton that it has opened itself.
#pragma once

#include "symbolize/dwarf/unit.h"

struct address_range {
	uint64_t start, end;
};

struct range_reader {
	const struct unit *unit;
	enum {
		RANGES_NONE,
		RANGES_SINGLE,
		RANGES_PAIRS, // .debug_ranges
		RANGES_CODED, // .debug_rnglists
	} kind;
	struct address_range single;
	struct cursor in; // overrun if the list is damaged
	uint64_t base;
};

struct range_reader ranges_begin(const struct unit *unit, struct entry *entry);
// Leaves out empty ranges, and those of code that the linker discarded.
bool ranges_next(struct range_reader *reader, struct address_range *ret);
