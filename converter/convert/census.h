// Which mappings and addresses the tallies use, grouped by where their names will come from.
#pragma once

#include "base/radix_sort.h"
#include "convert/dispatcher.h"
#include "symbolize/query.h"

// A frame of a tally, as a value of `struct keyed`.
static inline uint64_t frame_reference(size_t tally, uint32_t frame)
{
	return (uint64_t)tally << 32 | frame;
}

// One binary, kernel module, JIT function or process with JIT code.
struct symbol_source {
	const struct mapping *example; // NULL for the addresses without a mapping
	struct {
		struct keyed *items; // the address to look up -> frame_reference()
		size_t count, capacity;
	} frames;
	uint64_t leaf_samples;
	// The sources of one binary, or of one process's JIT code, count stacks in the first of
	// them.
	struct symbol_source *first;
	uint64_t stack_samples;
	uint64_t last_stack; // the one that `stack_samples` last counted

	// A perf map is read once for all the sources that use it.
	uint32_t map_owner;
	struct symbol_source *next_sharer;

	// Once it has been consulted. The queries are for the distinct addresses of `frames`.
	struct symbol_query *queries;
	size_t query_count;
	const char *origin; // "dwarf" and so on
	struct arena arena;
};

struct used_mapping {
	const struct mapping *mapping;
	struct symbol_source *source;
	uint64_t lowest, highest; // of the addresses in it; `lowest` is above if there are none
	uint64_t program_samples; // of the processes whose program it is
	uint32_t profile_id;
};

struct frame_use {
	struct used_mapping *mapping; // NULL if no stack has the frame
	uint32_t location;	      // in the profile
};

struct census {
	struct conversion *conversion;
	const struct tally_list *tallies;
	struct interner mappings;      // pointer -> used_mapping
	struct interner sources;       // -> symbol_source
	struct interner first_sources; // -> struct symbol_source *
	struct frame_use **uses;       // by tally and frame
	uint64_t samples, ends[UNWIND_END_COUNT], time_without_stack;
	struct arena arena;
};

// Fills a census whose first two members are set; false when memory ran out.
MUST_USE bool census_take(struct census *census);
void census_release(struct census *census);

static inline struct symbol_source *census_source(const struct census *census, size_t index)
{
	return interned_value(census->sources.items[index]);
}

static inline struct used_mapping *census_mapping(const struct census *census, size_t index)
{
	return interned_value(census->mappings.items[index]);
}

static inline const struct frame *census_frame(const struct census *census, uint64_t reference)
{
	return &census->tallies->items[reference >> 32]
			->unwinder.frames.list.items[(uint32_t)reference];
}

static inline struct frame_use *census_use(const struct census *census, uint64_t reference)
{
	return &census->uses[reference >> 32][(uint32_t)reference];
}
