// Which mappings and addresses the tallies use, grouped by where their names will come from.
#pragma once

#include "base/radix_sort.h"
#include "naming/runtime.h"
#include "summing/tally.h"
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
	uint64_t samples_without_call; // whose first caller that follows no call is in it
	uint64_t last_stack;	       // the one that `stack_samples` last counted

	bool has_jitdump;
	bool is_ahead_of_jitdump; // JIT code that a dump which is being followed did not have yet
	// A perf map is read once for all the sources that use it.
	uint32_t map_owner;
	struct symbol_source *next_sharer;

	// Once it has been looked up. The queries are for the distinct addresses of `frames`.
	struct symbol_query *queries;
	size_t query_count;
	size_t unnamed_count;	   // of queries that got only a name such as "[app+0x1130]"
	uint64_t nameless_samples; // taken in a binary's code that has no real name
	const char *origin;	   // "dwarf" and so on
	const struct profile_mapping **jit_mappings; // by query, if any is JIT code
	struct arena arena;
};

struct used_mapping {
	const struct mapping *mapping;
	struct symbol_source *source;
	struct vaddr lowest, highest; // of the addresses in it; `lowest` is above if there are none
	uint64_t program_samples;     // of the processes whose program it is
	enum runtime runtime;	      // if it is a program
	uint32_t profile_id;
};

struct frame_use {
	struct used_mapping *mapping; // NULL if no stack has the frame
	uint32_t location;	      // in the profile
	bool follows_no_call;
	uint32_t leaf_samples; // it stops at the most that it can hold
};

// Whether the code itself gave no way on, rather than a limit or a missing file.
bool stack_is_broken(enum unwind_end end);

// The stacks of the processes of one runtime.
struct runtime_counts {
	uint64_t samples, with_jit;
	// By where the last mapped frame lies.
	uint64_t broken_in_file, broken_in_jit;
	bool has_jitdump;
};

void runtime_counts_add(struct runtime_counts *into, const struct runtime_counts *other);

struct stack_counts {
	struct runtime_counts runtimes[RUNTIME_COUNT];
	uint64_t samples, ends[UNWIND_END_COUNT];
	uint64_t time_without_stack; // off the CPU
};

// A zeroed set is empty.
struct source_set {
	const struct tally_list *tallies;
	INTERNER_OF(struct used_mapping) mappings; // by mapping_key()
	INTERNER_OF(struct symbol_source) sources;
	INTERNER_OF(struct symbol_source *) first_sources;
	struct frame_use **uses; // by tally and frame
	// By tally and label set: 1 if a stack has it, and later its id in the profile.
	uint32_t **label_uses;
	bool has_root[ROOT_COUNT];
	struct used_mapping *recent[256]; // by the mapping's pointer
	struct stack_counts counts;	  // taken on the way, since each stack is visited anyway
	struct arena arena;
};

// Borrows the tallies. False when memory ran out; release the set either way.
MUST_USE bool source_set_gather(struct source_set *set, const struct tally_list *tallies);
void source_set_release(struct source_set *set);

static inline const struct frame *source_set_frame(const struct source_set *set, uint64_t reference)
{
	return &set->tallies->items[reference >> 32]->frames.items[(uint32_t)reference];
}

static inline struct frame_use *source_set_use(const struct source_set *set, uint64_t reference)
{
	return &set->uses[reference >> 32][(uint32_t)reference];
}
