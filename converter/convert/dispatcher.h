// Holds chunks until the timeline has passed them, then hands them to workers, within a budget of
// memory.
#pragma once

#include "base/time_queue.h"
#include "convert/tally.h"

struct tally_list {
	struct tally **items;
	size_t count, capacity;
};

struct dispatcher {
	struct conversion *conversion;
	struct time_queue waiting;
	size_t waiting_cost;
	const struct block *last_block;
	struct spill spill;
	struct task_group running;

	pthread_mutex_t mutex; // for the rest
	struct tally_list tallies;
	struct tally *idle;
	struct error *failure;
};

void dispatcher_init(struct dispatcher *dispatcher, struct conversion *conversion);
// Clears `*added` if it has taken the chunk.
MUST_USE struct error *dispatcher_add(struct dispatcher *dispatcher, struct chunk **added);
// Hands over the chunks that hold nothing later than `time`.
MUST_USE struct error *dispatcher_advance(struct dispatcher *dispatcher, uint64_t time);
// Waits until no worker is running.
MUST_USE struct error *dispatcher_drain(struct dispatcher *dispatcher);
// After a drain: workers are to forget what they have learned, because the setup has changed.
void dispatcher_retire_tallies(struct dispatcher *dispatcher);

// A tally for the caller's own use until it is given back; NULL when memory ran out.
struct tally *dispatcher_borrow_tally(struct dispatcher *dispatcher);
void dispatcher_return_tally(struct dispatcher *dispatcher, struct tally *tally);

void dispatcher_release(struct dispatcher *dispatcher);
void chunk_free(struct chunk *chunk);
