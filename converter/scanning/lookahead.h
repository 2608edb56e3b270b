// Has another thread take the page faults of a mapped recording, just ahead of the scanner. They
// cost more than scanning does. While all threads are busy, the scanner takes its own.
#pragma once

#include "base/pool.h"
#include "perfdata/reader.h"

struct lookahead {
	struct task_group group;
	struct task task;
	atomic_bool is_busy;
	// Positions are those of reader_position().
	_Atomic uint64_t reached;
	struct span bytes; // for the task
	uint64_t end;	   // of those bytes
};

void lookahead_init(struct lookahead *lookahead, struct pool *pool);
// Call this about once a chunk.
void lookahead_advance(struct lookahead *lookahead, const struct reader *reader);
// Returns once the recording is no longer touched.
void lookahead_stop(struct lookahead *lookahead);
