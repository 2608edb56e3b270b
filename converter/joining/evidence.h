// What the samples of one thread say about its stack, ordered for asking who called a function.
//
// A running function is known by its start and its base, the caller's stack pointer. Call the pair
// a slot. A sample that saw a slot and its caller is a sighting of it. One that shows the stack
// without the slot is a break: the function has returned, and may be called again from elsewhere.
//
// Most functions are never asked about. So the steps are only dealt into buckets by their function,
// and a bucket's slots and calls are worked out at the first question that leads to it.
#pragma once

#include "base/interner.h"
#include "joining/sightings.h"

struct witness {
	struct moment moment;
	struct trail trail;
	struct sample_note **cut; // unless NULL, the note of a sample that is to be completed
	uint32_t dump_size;	  // of its event
	bool is_cut;
};

// Of one life of one thread.
struct witness_list {
	struct witness *items;
	size_t count, capacity;
};

struct step_place {
	uint32_t witness, index;
};

struct slot_key {
	uint64_t function, base;
};

// A call that has led to a function, at any depth.
struct call {
	uint64_t pc;
	struct slot_key from; // its base is relative to that of the function called
	const struct call *next;
};

struct function {
	const struct call *calls;
	uint32_t call_count;
};

// The witnesses between two sightings of a slot, or beyond its first or last.
struct gap {
	uint32_t start, end;
	uint32_t first_break, past_last_break; // `end` and `start` if there is none
};

struct slot {
	struct slot_key key;
	struct function *function;
	struct step_place *sightings; // in order of time
	uint32_t count;
	uint64_t last_caller;
	uint32_t changes; // of its caller, from one sighting to the next

	// Of successive sightings with deeper samples between them, but no break. They tell what
	// the lack of one is worth.
	bool has_counted_pairs;
	uint32_t pairs, hidden_changes;
	uint32_t blips; // hidden changes that follow another at once

	struct gap gap; // the last that was looked through
};

struct bucket {
	uint32_t first, count; // in `places`
	bool is_studied;
};

struct evidence {
	const struct witness *witnesses; // in order of time
	uint32_t witness_count;
	struct bucket *buckets;
	size_t bucket_mask;
	struct step_place *places; // by bucket, and then by slot if that has been studied
	INTERNER_OF(struct function) functions;
	INTERNER_OF(struct call) calls;
	INTERNER_OF(struct slot) slots;
	struct slot *recent[1024]; // by base
	bool failed;		   // memory ran out
};

static inline struct slot_key slot_of(const struct trail_step *step)
{
	return (struct slot_key){ step->pc - step->into_function, step->base };
}

// Bases are the low halves of addresses.
static inline bool is_above(uint32_t base, uint32_t other)
{
	return (int32_t)(base - other) > 0;
}

static inline const struct trail_step *caller_in(const struct evidence *evidence,
						 const struct step_place *sighting)
{
	return &evidence->witnesses[sighting->witness].trail.steps[sighting->index + 1];
}

// Sorts the witnesses, and borrows them. False when memory ran out; release it either way.
MUST_USE bool evidence_gather(struct evidence *evidence, struct witness_list *witnesses);
void evidence_release(struct evidence *evidence);

// NULL if it has not been seen, or the evidence has failed.
struct slot *evidence_slot(struct evidence *evidence, struct slot_key key);

// Looks through the witnesses from `start` to just before `end`, none of which is a sighting.
struct gap evidence_gap(const struct evidence *evidence, struct slot *slot, uint32_t start,
			uint32_t end);
