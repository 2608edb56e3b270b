// Decides who called the last frame of a cut stack, from what the thread's other samples saw.
#pragma once

#include "base/arithmetic.h"
#include "events/sample_note.h"

// A sample further away in time than this is not sought.
#define WITNESS_REACH (10 * (uint64_t)NANOSECONDS_PER_SECOND)

struct witness {
	struct moment moment;
	struct trail trail;
	struct sample_note *cut; // if it is to be completed
	uint32_t dump_size;	 // of its event
	bool is_cut;
};

// Of one life of one thread, in any order.
struct witness_list {
	struct witness *items;
	size_t count, capacity;
};

// Gives each cut sample's note its trail, made as long as can be trusted. A failure to allocate is
// counted, and leaves a trail empty.
void witnesses_complete(struct witness_list *witnesses);
