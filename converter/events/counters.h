// Leader-sampled groups: each sample carries running totals, and a member's period is their growth.
#pragma once

#include "events/sample_note.h"

// A zeroed tracker is empty.
struct counter_tracker {
	struct interner totals;
};

// Takes notes in order of time, and turns their totals into growth.
void counter_tracker_apply(struct counter_tracker *tracker, const struct recording *recording,
			   struct sample_note *note);
void counter_tracker_release(struct counter_tracker *tracker);
