// A run of records that one worker takes at a time.
#pragma once

#include "base/pool.h"
#include "events/sample_note.h"
#include "perfdata/spill.h"

struct chunk_note {
	uint32_t offset;	  // of its sample within the chunk
	struct sample_note *note; // owned; NULL if the sample has left for a chunk of its own
};

struct chunk {
	struct span bytes; // whole records, of which only the samples matter
	const char *part;
	uint64_t offset;
	bool was_compressed;

	uint64_t place;	       // of its first byte; see struct moment
	uint64_t latest_time;  // it must wait until the timeline has got this far
	uint64_t untimed_time; // for samples without a time
	uint64_t sequence;     // of the timeline, when it was handed over
	struct {
		struct chunk_note *items;
		size_t count, capacity;
	} notes;

	// For the dispatcher. The bytes are in `block`, or in the spill, or follow this struct.
	struct task task;
	struct dispatcher *dispatcher;
	struct block *block;
	struct spilled spilled;
	size_t cost;
	bool is_out_of_turn; // the reader has left it behind, and will not evict it again
};
