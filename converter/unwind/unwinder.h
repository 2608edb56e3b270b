// Turns a sample into a stack, from whatever it holds: a callchain, a stack dump, a branch stack.
//
// A stack is a list of frame ids, leaf first. Each address is studied once by each thread, and
// every later sample that has it costs one lookup in a hash table:
//
//     unwinder   chooses among the sample's sources
//     callchain  splits one at its markers, and has the plugin repair it
//     dump_walk  applies one rule after another to the registers and the stack dump
//     chain_root tells whether a callchain got to where its thread began
//     stack      virtual address -> mapping
//     frames     mapping and virtual address -> frame id and short rule
//     site       binary and ELF address -> rule, and the size of the call before it
//     cfi_*      ELF address -> entry -> row -> rule
//
// A frame is either interrupted or a caller. An interrupted one has the pc at which a sample or a
// signal stopped it, and is taken as it is. A caller has a return address, which may already belong
// to the next line or function. So it is looked up one byte back, and shown at the start of its
// call.
//
// A frame depends only on its mapping, address and flags, never on the sample that first had it.
// That keeps the profile the same however the samples are shared among threads.
#pragma once

#include "unwind/caller_memo.h"
#include "unwind/chain_root.h"
#include "unwind/sample_registers.h"
#include "unwind/stack.h"

// One per thread.
struct unwinder {
	struct frame_table frames;
	struct cached_range ranges[RANGE_CACHE_SIZE];
	struct register_layout layout; // of the last sample
	struct caller_memo *memos;
	struct frame_roles roles;
	uint64_t *addresses; // a part of a callchain, for a plugin to repair
	struct trail_step *steps;
	struct trail trail; // of the last sample's dump, within `steps`; it may be empty
};

MUST_USE bool unwinder_init(struct unwinder *unwinder, const struct unwind_setup *setup);
void unwinder_release(struct unwinder *unwinder);
// Call this when the timeline has freed address spaces, and when the frames have been taken: the
// caches of ranges, callers and roles refer to them.
void unwinder_forget_recent(struct unwinder *unwinder);

// For a sample that is soon to come, whose leaf is the frame least likely to be in the cache.
static ALWAYS_INLINE void unwinder_prefetch_leaf(const struct unwinder *unwinder, struct vaddr ip)
{
	const struct frame_table *table = &unwinder->frames;
	const struct mapping *likely = unwinder->ranges[range_cache_index(ip)].mapping;
	const size_t hash = frame_hash(ip, frame_key(likely, FRAME_INTERRUPTED));

	__builtin_prefetch(&table->slots[hash & table->slot_mask]);
}

struct unwind_input {
	const struct sample *sample;
	const struct task_view *view;
	uint64_t time;
	struct span deferred;	    // the user part of the callchain, if a later record brought it
	const struct trail *joined; // unless NULL, takes the place of the dump; it is not empty
	uint32_t branch_depth;	    // as in struct recording
};

// Writes frame ids, leaf first, to `frames`, which has room for the setup's max_depth.
enum unwind_end unwinder_run(struct unwinder *unwinder, const struct unwind_input *input,
			     uint32_t *frames, uint32_t *depth);
