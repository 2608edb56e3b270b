// An address that is being looked up in a unit, and what has been found out about it so far.
#pragma once

#include "symbolize/query.h"

struct probe {
	uint64_t address;
	uint64_t unit_offset;
	struct symbol_query *query;

	bool has_line;
	uint32_t file, line;
	struct scope *scope; // the innermost function, inlined or not
};

// Sorted by address.
struct probes {
	struct probe *first, *end;
};

// The first at or after `address`.
static inline struct probe *probes_from(struct probes probes, uint64_t address)
{
	while (probes.first < probes.end) {
		struct probe *middle = probes.first + (probes.end - probes.first) / 2;
		if (middle->address < address)
			probes.first = middle + 1;
		else
			probes.end = middle;
	}
	return probes.first;
}
