// The times at which a ring buffer was full, so that switches may have gone unrecorded.
//
//     CPU 0   ... out |<---- in out in out ---->|         LOST ...
//     CPU 1                                in ...
//
// A LOST record comes only with the buffer's next record (__perf_output_begin() in Linux's
// kernel/events/ring_buffer.c). By then the task may have returned on another CPU, so a blind spot
// runs from the last record of its CPU. They are found in the order of the file, which is read a
// round ahead, and asked about in order of time.
#pragma once

#include "base/interner.h"
#include "base/time_queue.h"

// A zeroed struct has none.
struct blind_spots {
	INTERNER_OF(uint64_t) latest; // by CPU: the time of its last record
	uint64_t loss_just_seen;      // its time, if the last record was a LOST without a CPU
	struct time_queue coming;     // by start; the rank is the end
	uint64_t until;		      // the end of those that have begun
};

// For each record. `cpu` is UINT32_MAX if it has none. False when memory ran out.
MUST_USE bool blind_spots_see(struct blind_spots *spots, uint32_t cpu, uint64_t time, bool is_loss);
// Whether any lies within the interval. `end` must not fall from one call to the next.
bool blind_spots_overlap(struct blind_spots *spots, uint64_t start, uint64_t end);
void blind_spots_release(struct blind_spots *spots);
