// What lay at an address at a time, among ranges that overlap and replace each other.
//
// It is a segment tree over the ranges' bounds. Each range is listed, in order of time, at the few
// nodes that tile it, so a lookup is one binary search for each node from a leaf to the root,
// however often an address was reused.
#pragma once

#include "symbolize/jitdump.h"

struct jit_function {
	struct jit_code code;
	struct span name;      // no data: the code has moved away from here
	struct span lines;     // the body of its debug record, if it had one
	struct span unwinding; // likewise, of its unwinding record
	uint64_t loaded_at;    // its start before any move
	uint64_t index;	       // by which a move refers to it
};

// A zeroed history is empty.
struct jit_history {
	struct jit_function *items;
	size_t count, capacity;

	uint32_t *positions; // in `items`, by number
	uint64_t *bounds;    // leaf i runs from bounds[i] to bounds[i + 1]
	size_t leaf_count;
	uint32_t *list_ends; // node i lists entries[list_ends[i - 1]] up to entries[list_ends[i]]
	uint32_t *entries;   // indexes of `items`
	bool *is_mixed;	     // of each node, without times: whether it lists different functions
};

// Call this after adding items. Without `has_times`, lookups ignore the time and find only code
// that never shared its place with another function. False when memory ran out.
MUST_USE bool jit_history_index(struct jit_history *history, bool has_times);
void jit_history_release(struct jit_history *history);

const struct jit_function *jit_history_find(const struct jit_history *history, uint64_t address,
					    uint64_t time);
// NULL if the last indexing failed.
const struct jit_function *jit_history_numbered(const struct jit_history *history, uint32_t number);
