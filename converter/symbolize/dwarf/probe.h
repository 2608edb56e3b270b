// An address that is being looked up in a unit, and what has been found out about it so far.
#pragma once

#include "base/bisect.h"
#include "symbolize/query.h"

struct source_place {
	uint32_t file, line, column;
	uint32_t discriminator; // tells apart the blocks of a line
};

struct probe {
	struct elf_addr address;
	uint64_t unit_offset;
	struct symbol_query *query;

	bool has_line;
	struct source_place place;
	struct scope *scope; // the innermost function, inlined or not
};

// Sorted by address.
struct probes {
	struct probe *first, *end;
};

// Units may overlap and share their tables, and ranges may cover the same probes again and again.
// So all that is counted against an allowance, of a step for each byte, range or probe that is
// passed. Returns whether any is left.
static inline bool allowance_spend(uint64_t *allowance, uint64_t steps)
{
	*allowance -= MIN(*allowance, steps);
	return *allowance;
}

// The first at or after `address`.
static inline struct probe *probes_from(struct probes probes, struct elf_addr address)
{
	size_t below = BISECT(i, (size_t)(probes.end - probes.first),
			      probes.first[i].address.value < address.value);

	return below ? probes.first + below : probes.first; // an empty range may point nowhere
}
