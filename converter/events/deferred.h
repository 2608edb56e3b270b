// Deferred callchains: the kernel walks the user stack later, once for all the samples that a task
// took during one stay in the kernel.
#pragma once

#include "events/sample_note.h"

// A zeroed tracker is empty. It takes samples and chains in order of time.
struct deferred_tracker {
	struct interner waiting; // tid -> list of notes
	uint64_t unmatched;	 // samples whose chain never came
};

void deferred_tracker_wait(struct deferred_tracker *tracker, struct sample_note *note);
void deferred_tracker_deliver(struct deferred_tracker *tracker, uint32_t tid, uint64_t cookie,
			      struct span chain);
// Ends every wait, and releases the tracker's memory.
void deferred_tracker_finish(struct deferred_tracker *tracker);
