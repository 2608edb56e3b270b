// The changes that have been parsed: they wait in a queue, and take effect in order of time.
#pragma once

#include "events/thread_tracker.h"
#include "scanning/backlog.h"
#include "scanning/mappings.h"

// Set the first two, and `mapper.target`; zero the rest.
struct changes {
	struct target *target;
	struct scan_counts *counts;
	struct mapper mapper;
	struct thread_tracker threads;
	struct time_queue queue; // ranked by position in the input
};

void changes_release(struct changes *changes);

// Parses and queues the changes that the chunk is still holding.
MUST_USE struct error *changes_take_from(struct changes *changes, struct waiting_chunk *waiting);
// Takes the first change off the queue, which must not be empty.
MUST_USE struct error *changes_apply_first(struct changes *changes);
