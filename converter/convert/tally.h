// One worker's sums of distinct stacks. Sums commute, so samples are never sorted.
#pragma once

#include "base/interner_feed.h"
#include "convert/chunk.h"
#include "convert/conversion.h"
#include "convert/sample_labels.h"
#include "events/off_cpu.h"
#include "unwind/unwinder.h"

// For off-CPU time that belongs to no sample.
#define NO_EVENT UINT32_MAX

// What has no address but stands in a stack.
enum stack_root {
	ROOT_NONE,
	ROOT_TRUNCATED,
	ROOT_NO_STACK,
	ROOT_KERNEL, // all its frames were left out
	ROOT_COUNT,
};

struct tally_key {
	uint32_t context; // in `labeller.contexts`
	uint32_t event;
	uint16_t end;  // enum unwind_end
	uint16_t root; // enum stack_root
	uint32_t frames[];
};

struct tally_value {
	uint64_t count, period, weight, off_cpu;
	int64_t sums[];
};

enum {
	TASK_CACHE_SIZE = 64
};

struct cached_task {
	bool is_valid;
	uint32_t pid, tid;
	uint64_t sequence;
	struct task_view view;
	uint32_t plain_context; // for samples with no label beyond the task's
};

struct tally {
	struct conversion *conversion;
	struct tally *next_idle;
	struct unwinder unwinder;
	struct labeller labeller;
	struct interner stacks;	    // tally_key -> tally_value
	struct interner_feed feed;  // empty between chunks
	struct interner jit_frames; // see jit_frames.h
	struct tally_key *key;	    // with room for the deepest stack
	size_t frames_announced;
	struct interval times; // of the samples; `last` is 0 if they have none
	struct rejects rejects;
	struct record_count damaged[SAMPLE_STATE_COUNT];
	struct cached_task tasks[TASK_CACHE_SIZE];
};

// NULL when memory ran out.
struct tally *tally_new(struct conversion *conversion);
void tally_free(struct tally *tally);

// Frees what served only to add samples, after which none can be added.
void tally_finish(struct tally *tally);

void tally_add_chunk(struct tally *tally, const struct chunk *chunk);
// Off-CPU time that began at a switch without a sample.
void tally_add_absence(struct tally *tally, const struct departure *departure, uint64_t duration,
		       uint64_t sequence);

static inline uint32_t tally_key_depth(const struct interned *entry)
{
	return (uint32_t)((entry->key_size - sizeof(struct tally_key)) / sizeof(uint32_t));
}
