// Completes stacks that ran past their dump, from the other samples of the same thread.
//
//     worker --sightings--> joiner --one thread's--> evidence --> callers --note--> worker
//
// A worker sums a whole stack at once, but hands a cut one to the joiner as a note, with the trails
// of both. The note comes back with its trail made longer, or not, and is summed like any other.
//
// The input is divided into epochs by its size, and a sample is completed from its own epoch and
// the two beside it. So memory is bounded, and the result does not depend on the threads' pace.
#pragma once

#include "joining/sightings.h"
#include "timeline/timeline.h"

struct joiner {
	pthread_mutex_t mutex;
	struct sightings *arrived; // a list, under the mutex
	struct sightings *held;	   // a list
};

struct note_taker {
	// Takes the note, even if it fails.
	struct error *(*take)(void *context, struct sample_note *note);
	void *context;
};

void joiner_init(struct joiner *joiner);
void joiner_release(struct joiner *joiner);

// For any thread. Takes the sightings.
void joiner_add(struct joiner *joiner, struct sightings *sightings, uint64_t epoch);

// Everything up to the end of `epoch` must have been added. Completes the samples of the epochs
// before it, and forgets what no later one will need.
MUST_USE struct error *joiner_end_epoch(struct joiner *joiner, uint64_t epoch,
					struct note_taker taker);

// Whether no stack was cut in the last two epochs that have ended.
bool joiner_is_idle(const struct joiner *joiner);

// Before these two, every job must be done.

// Completes every sample that waits, from what is known so far.
MUST_USE struct error *joiner_flush(struct joiner *joiner, struct note_taker taker);
// Has the timeline's next collection spare what the samples that wait will need.
void joiner_keep(struct joiner *joiner, struct timeline *timeline);
