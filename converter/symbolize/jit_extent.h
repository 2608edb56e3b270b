// Whether a runtime says that it made code in a range of addresses.
#pragma once

#include "base/arithmetic.h"
#include "symbolize/query.h"

struct extent {
	uint64_t start, limit; // empty unless start < limit
};

static inline bool extent_is_empty(struct extent extent)
{
	return extent.start >= extent.limit;
}

static inline struct extent extent_overlap(struct extent a, struct extent b)
{
	return (struct extent){ MAX(a.start, b.start), MIN(a.limit, b.limit) };
}

// The least that holds both.
static inline struct extent extent_hull(struct extent a, struct extent b)
{
	if (extent_is_empty(a) || extent_is_empty(b))
		return extent_is_empty(a) ? b : a;
	return (struct extent){ MIN(a.start, b.start), MAX(a.limit, b.limit) };
}

// From the first to the last address `within` that the perf map of process `pid` names.
struct extent jit_extent_of_map(const struct symbol_context *context, uint32_t pid,
				struct extent within);
