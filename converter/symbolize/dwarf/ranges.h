// The addresses that an entry covers.
//
// It has either a low and a high pc, or a list of ranges (2.17.3), as when a function has a cold
// part or an inlined call is mixed with its caller. A range does not include its end.
#pragma once

#include "symbolize/dwarf/entry.h"

struct address_range {
	struct elf_addr start, end;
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
	struct elf_addr base;
	uint64_t *allowance;
};

// How many items may be read for entries that take up `size` bytes. Without a bound, a small file
// could take hours by having every entry share one long list.
uint64_t ranges_allowance(const struct debug_sections *sections, size_t size);

// Each item uses up some of `allowance`; at 0, lists count as damaged.
struct range_reader ranges_begin(const struct unit *unit, const struct attribute *values,
				 uint64_t *allowance);
// Leaves out empty ranges, and those of code that the linker discarded.
bool ranges_next(struct range_reader *reader, struct address_range *ret);
