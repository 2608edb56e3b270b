// The windows of time that --every asks for. They begin at the first sample, and abut:
//
//     origin            origin + length
//     |s  s s   s  s   s|  s    s s     s |                 | s  s |
//          window 1           window 2      nothing, so none   3: cut at its last sample
//
// Only one is open at a time, since chunks are cut at their ends and summed in order of time.
#pragma once

#include "scanning/backlog.h"
#include "summing/context.h"

// Set `length`, which is 0 for one endless window, and zero the rest.
struct window_clock {
	uint64_t length;
	uint64_t origin; // the earliest time so far, or 0; it falls only until the clock runs
	uint64_t start;	 // of the open window; 0 until the clock runs
};

// Times that perf made up, for the sums that it writes at the end, are in no window of their own.
static inline bool time_is_real(uint64_t time)
{
	return time && time < TIME_FIRST_DUMMY;
}

// The start of the window that holds `time`, which is 0 before the origin.
static inline uint64_t window_start_at(const struct window_clock *clock, uint64_t time)
{
	if (!clock->length || !clock->origin || time < clock->origin)
		return 0;
	return time - (time - clock->origin) % clock->length;
}

static inline bool window_is_over_at(const struct window_clock *clock, uint64_t time)
{
	return window_start_at(clock, time) > (clock->start ?: clock->origin);
}

// Puts the chunk back in the backlog for STAGE_SUM, in parts that each lie within one window.
// Leaves `*whole` for the caller to free if it does not take it.
MUST_USE struct error *window_split_chunk(const struct window_clock *clock,
					  const struct sum_context *context,
					  struct backlog *backlog, struct waiting_chunk **whole);
