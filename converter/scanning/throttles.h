// For how long the kernel kept counters off because they overflowed too often.
//
// It stops one for the rest of a timer tick, and writes THROTTLE and UNTHROTTLE to that counter's
// own buffer (perf_log_throttle() in Linux's kernel/events/core.c). So each pair is in order
// within the file, and need not wait for its time.
#pragma once

#include "events/catalog.h"
#include "scanning/counts.h"

// A zeroed struct has seen none.
struct throttles {
	INTERNER_OF(struct throttled_counter) counters; // by id: one for each event and CPU
};

// For a record of either type.
void throttles_see(struct throttles *throttles, const struct recording *recording,
		   const struct record *record, struct scan_counts *counts);
// Sets `counts->throttling` for the counter that was off longest since the last call, among the
// events that are selected.
void throttles_take(struct throttles *throttles, const struct catalog *catalog,
		    struct scan_counts *counts);
void throttles_release(struct throttles *throttles);
