// Sums of distinct stacks, before they have names. Sums commute, so samples are never sorted, and
// it does not matter which tally a sample goes to.
//
// A tally lasts for one window. Its stacks refer to its own frames and label sets by number:
//
//     stacks:  | label set | event | end | root | frame | frame | ... |  ->  | count | period | ...
//     frames:  | mapping | address |
#pragma once

#include "base/interner_feed.h"
#include "events/filter.h"
#include "summing/labels.h"
#include "unwind/stack.h"

// For off-CPU time that belongs to no sample.
#define NO_EVENT UINT32_MAX

// What has no address but stands in a stack.
enum stack_root {
	ROOT_NONE,
	ROOT_TRUNCATED,
	ROOT_NO_STACK,
	ROOT_KERNEL, // all its frames were left out
	ROOT_RANGE,  // these two are no samples: see branches.h
	ROOT_BRANCH,
	ROOT_COUNT,
};

struct tally_key {
	uint32_t labels; // in `labels.sets`
	uint32_t event;
	uint16_t end;  // enum unwind_end
	uint16_t root; // enum stack_root
	uint32_t frames[];
};

struct tally_value {
	uint64_t count, period;
	// Most recordings have none of the rest, and then their tallies leave it out.
	uint64_t weight, off_cpu;
	int64_t sums[]; // one for each of --sum
};

enum {
	PLAIN_VALUE_SIZE = offsetof(struct tally_value, weight)
};

size_t tally_value_size(const struct sum_context *context);

enum {
	LARGEST_DUMP = 65528 // that perf allows
};

// For the advice on stacks that ran past their dump.
struct dump_counts {
	uint64_t at_largest, cut_at_largest; // samples of events with the largest dump
	uint32_t first_cut_event;	     // among the other events: its index plus 1, or 0
};

static inline void dump_counts_note_cut_event(struct dump_counts *counts, uint32_t index_plus_1)
{
	counts->first_cut_event = MIN(counts->first_cut_event - 1, index_plus_1 - 1) + 1; // 0 wraps
}

// What summing saw of the samples, apart from their stacks. A zeroed one is empty.
struct sample_summary {
	struct interval times; // `last` is 0 if they have none
	uint64_t joined;
	struct dump_counts dumps;
	struct rejects rejects;
	struct record_count damaged[SAMPLE_STATE_COUNT];
};

void sample_summary_add(struct sample_summary *into, const struct sample_summary *other);

struct tally {
	struct frame_list frames;
	struct label_table labels;
	struct interner stacks;	   // tally_key -> tally_value
	struct interner_feed feed; // into `stacks`
	struct sample_summary summary;
	// Of JIT code; see summing/jit_frames.h. Other mappings are the timeline's, and are pinned.
	INTERNER_OF(struct mapping) own_mappings;
	INTERNER_OF(uint32_t) absorbed_frames; // by mapping and address
};

// NULL when memory ran out.
struct tally *tally_new(size_t value_size);
void tally_free(struct tally *tally);
DEFINE_AUTO(tally_free, struct tally)

// The tally's own copy. NULL when memory ran out.
const struct mapping *tally_add_mapping(struct tally *tally, const struct mapping *mapping);
// Adds all of `part` to a tally that gets its stacks in no other way. False when memory ran out.
MUST_USE bool tally_absorb(struct tally *total, const struct tally *part);
// Frees what served only to add to it.
void tally_freeze(struct tally *tally);
// Roughly how many bytes its stacks and labels take.
size_t tally_memory(const struct tally *tally);

static inline bool tally_is_plain(const struct tally *tally)
{
	return tally->stacks.value_size == PLAIN_VALUE_SIZE;
}

static inline const struct tally_key *tally_key(const struct interned *stack)
{
	return interned_key(stack);
}

static inline const struct tally_value *tally_value(struct interned *stack)
{
	return interned_value(stack);
}

static inline uint32_t tally_depth(const struct interned *stack)
{
	return (uint32_t)((stack->key_size - sizeof(struct tally_key)) / sizeof(uint32_t));
}

// All the tallies of a window. A zeroed list is empty.
struct tally_list {
	struct tally **items;
	size_t count, capacity;
};

void tally_list_release(struct tally_list *tallies);
