// Hands work to workers on the pool's threads, and gathers their tallies.
//
// Each worker has a tally of its own, so the usual sample takes no lock. But every worker comes to
// see every hot stack. So that memory does not multiply with the threads, they share a budget, and
// a tally that outgrows its share is poured into one common tally and begun afresh.
//
// All these functions are for the scanner's thread.
#pragma once

#include "base/pool.h"
#include "joining/joiner.h"
#include "summing/worker.h"

struct worker_list {
	struct worker **items;
	size_t count, capacity;
};

struct dispatcher {
	const struct sum_context *context;
	struct task_group jobs;
	atomic_bool is_abandoned; // queued jobs need not be done

	pthread_mutex_t mutex; // for these two
	struct worker_list idle;
	struct error *failure;

	pthread_mutex_t common_mutex;
	struct tally *common; // NULL until a tally has outgrown its share
	atomic_bool has_common;

	uint64_t sequence; // of the latest job
	bool is_scan_slow; // it unpacks the records, and so is what all the rest waits for
	struct joiner joiner;

	struct tally_list finished;
};

void dispatcher_init(struct dispatcher *dispatcher, const struct sum_context *context,
		     struct pool *pool);
void dispatcher_release(struct dispatcher *dispatcher);

// These take what they are given and leave it empty, unless they fail. The workers will see the
// timeline as it was at `sequence`.
MUST_USE struct error *dispatcher_add_chunk(struct dispatcher *dispatcher, struct chunk *chunk,
					    uint64_t sequence);
MUST_USE struct error *dispatcher_add_notes(struct dispatcher *dispatcher, struct note_list *notes,
					    uint64_t sequence);

// Works like the other threads until the jobs that are left are just enough to keep those busy, or
// fit in `spare_memory`. Fails if a job has.
MUST_USE struct error *dispatcher_catch_up(struct dispatcher *dispatcher, size_t spare_memory);
// The same, until none are left. Each function below begins with this.
MUST_USE struct error *dispatcher_drain(struct dispatcher *dispatcher);

// Sums the samples that wait for later ones to complete their stacks.
MUST_USE struct error *dispatcher_finish_joins(struct dispatcher *dispatcher);
// The timeline is about to be collected.
MUST_USE struct error *dispatcher_forget_views(struct dispatcher *dispatcher,
					       struct timeline *timeline);
// Frees the workers, and keeps their tallies: what they have learned no longer holds, or will not
// be needed again.
MUST_USE struct error *dispatcher_dismiss_workers(struct dispatcher *dispatcher);
// Everything that has been summed since the last call.
MUST_USE struct error *dispatcher_take_tallies(struct dispatcher *dispatcher,
					       struct tally_list *ret);
