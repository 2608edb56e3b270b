// What a sample's branch records show to have run, for a compiler's profile.
//
// The processor keeps its last few taken branches. Between the target of one and the source of the
// next, every instruction ran once:
//
//     records, newest first    C -> D    A -> B
//     stacks                   D C [branch]    B C [range]    B A [branch]
//
// These go into the tally as stacks with a root of their own. They are not samples, so their
// `count` is 0, and their number is in `period`.
#pragma once

#include "summing/tally.h"
#include "unwind/stack.h"

// With any filter but `any`, branches are missing between the records.
static inline bool branches_are_complete(const struct sample *sample)
{
	const uint64_t type = sample->event->attr.branch_sample_type;

	return sample->branches.size && (type & BRANCH_ANY) && !(type & BRANCH_CALL_STACK);
}

// `stack` needs no room for frames. `key` has its labels, and room for two frames.
void branches_add(struct tally *tally, struct stack *stack, const struct sample *sample,
		  struct tally_key *key);
