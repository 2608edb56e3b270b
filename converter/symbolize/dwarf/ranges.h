// The addresses that an entry covers.
#pragma once

#include "symbolize/dwarf/entry.h"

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

struct range_reader ranges_begin(const struct unit *unit, const struct attribute *values);
// Leaves out empty ranges, and those of code that the linker discarded.
bool ranges_next(struct range_reader *reader, struct address_range *ret);
