// Completes stacks that ran past their dump, from the other samples of the same thread.
//
//     worker --sightings--> joiner --one thread's--> evidence --> callers --note--> worker
//
// A worker sums a whole stack at once, but hands a cut one to the joiner as a note, with the trails
// of both. The note comes back with its trail made longer, or not, and is summed like any other.
//
// The input is divided into epochs by its size, and a sample is completed from its own epoch and
// the two beside it. So memory is bounded, and the result does not depend on the threads' pace.
//
// The joiner runs an epoch behind, so the jobs that it needs are nearly always done. It only groups
// the witnesses by thread; each group is then a job of its own.
#pragma once

#include "joining/evidence.h"
#include "timeline/timeline.h"

struct joiner {
	pthread_mutex_t mutex;
	struct sightings *arrived; // a list, under the mutex
	struct sightings *held;	   // a list
	uint64_t epoch;
	size_t epoch_size;		  // the bytes of its chunks so far
	uint64_t first_witnesses;	  // earlier epochs serve only the jobs that are under way
	atomic_size_t unfinished_jobs[2]; // of even and of odd epochs
	bool expects_no_cuts;
};

// What a job takes along, from its beginning to its end.
struct join_ticket {
	uint64_t epoch;
	bool expects_no_cuts;
};

struct thread_taker {
	// Has a job call callers_complete(). Leaves the list empty, unless it fails.
	struct error *(*take)(void *context, struct witness_list *witnesses,
			      struct join_ticket ticket);
	void *context;
};

void joiner_init(struct joiner *joiner);
void joiner_release(struct joiner *joiner);

struct join_ticket joiner_begin_job(struct joiner *joiner, size_t chunk_size);
// For any thread. Takes the sightings, which may be NULL.
void joiner_end_job(struct joiner *joiner, struct join_ticket ticket, struct sightings *taken);

bool joiner_epoch_is_full(const struct joiner *joiner);
// Whether some job has to end before the epoch can.
bool joiner_awaits_jobs(const struct joiner *joiner);
// Hands out the samples that can now be completed. Where deep stacks are expected, witnesses are
// kept even while no stack is cut.
MUST_USE struct error *joiner_end_epoch(struct joiner *joiner, bool expects_deep_stacks,
					struct thread_taker taker);

// Before each of these, every job must be done.

// Hands out every sample that waits, with what is known so far.
MUST_USE struct error *joiner_flush(struct joiner *joiner, struct thread_taker taker);
// After that, frees the witnesses that are out of any later sample's reach.
void joiner_forget_old(struct joiner *joiner);
// Has the timeline's next collection spare what the samples that wait will need.
void joiner_keep(struct joiner *joiner, struct timeline *timeline);
