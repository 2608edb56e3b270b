// Chunks that have been read and are waiting for their time, within a budget of memory.
//
// Records of every type wait as they were read, since a parsed one is several times larger. Past
// the budget, as in a recording without rounds, a mapped file's pages are given up and read again
// later, and bytes from a pipe or from zstd go to a temporary file.
#pragma once

#include "base/time_queue.h"
#include "events/selection.h"
#include "summing/chunk.h"

// What is next done with a chunk, and when. Among equal times, the stages go in this order.
enum chunk_stage {
	STAGE_PARSE, // its changes are queued, at the time of its earliest record
	STAGE_SPLIT, // it is cut at the ends of windows, at that of its earliest sample
	STAGE_SUM,   // it goes to a worker, at that of its latest sample
};

// The part of a chunk in which there are changes that have not been parsed yet.
struct held_changes {
	uint32_t start, end; // equal if there are none
	uint64_t place;	     // at `start`
	uint64_t earliest;
};

struct waiting_chunk {
	struct chunk chunk;
	enum chunk_stage stage;
	uint64_t position; // of its first byte, among all the records
	struct held_changes changes;
	uint32_t sample_count, change_count;
	struct interval times; // of the samples, if there are any
	uint64_t held_until;   // a time before which it is not summed
	bool is_resident;      // it counts against the budget
};

// Notes a sample, by its moment's time.
static inline void waiting_chunk_add_sample(struct waiting_chunk *waiting, uint64_t time)
{
	if (!waiting->sample_count++)
		waiting->times = (struct interval){ time, time };
	waiting->times.first = MIN(waiting->times.first, time);
	waiting->times.last = MAX(waiting->times.last, time);
}

void waiting_chunk_free(struct waiting_chunk *waiting);
DEFINE_AUTO(waiting_chunk_free, struct waiting_chunk)

// Set `spill.pool`, and zero the rest.
struct backlog {
	struct time_queue queue;
	size_t resident_size;
	struct spill spill;
};

// Queues the chunk for its stage. Clears `*added` once it has taken it.
MUST_USE struct error *backlog_add(struct backlog *backlog, struct waiting_chunk **added);
// The first in the queue, which must not be empty.
struct waiting_chunk *backlog_take(struct backlog *backlog);
// What is left of the budget.
size_t backlog_spare(const struct backlog *backlog);
void backlog_release(struct backlog *backlog);
