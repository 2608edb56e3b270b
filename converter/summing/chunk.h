// A run of records, which one worker takes at a time.
#pragma once

#include "events/sample_note.h"
#include "perfdata/spill.h"

struct chunk_note {
	uint32_t offset;	  // of its sample within the chunk
	struct sample_note *note; // owned; NULL if it has been detached, and took the sample along
};

struct chunk {
	// Whole records, of which a worker looks only at the samples. They lie in `block`, which
	// the chunk holds, or else only in the spill; then `bytes` has a size but no data.
	struct span bytes;
	struct block *block;
	const struct spill *spill;
	struct spilled spilled;
	bool is_out_of_turn; // the reader has left it behind, and will not evict it again

	// Where it came from, as in struct record.
	const char *part;
	uint64_t offset;
	bool was_compressed, big_endian;

	uint64_t place;	       // of its first byte; see struct moment
	uint64_t untimed_time; // for samples without a time
	struct {
		struct chunk_note *items;
		size_t count, capacity;
	} notes; // by offset
};

// Holds `block`, in which `bytes` begin.
void chunk_hold(const struct chunk *chunk);
// Brings the bytes back from the spill, if need be.
MUST_USE struct error *chunk_load(struct chunk *chunk);
// Takes them out of resident memory.
MUST_USE struct error *chunk_unload(struct chunk *chunk, struct spill *spill);
// Leaves the chunk zeroed.
void chunk_release(struct chunk *chunk);

// The record that starts `at` bytes into a loaded chunk. False past the last, and where the file
// has changed since it was scanned.
static inline bool chunk_record(const struct chunk *chunk, size_t at, struct record *ret)
{
	ret->part = chunk->part;
	ret->offset = chunk->offset + (chunk->was_compressed ? 0 : at);
	return record_parse((struct span){ chunk->bytes.data + at, chunk->bytes.size - at },
			    chunk->big_endian, ret);
}

// `time` is the order time of the sample at `at`.
static inline struct moment chunk_moment(const struct chunk *chunk, size_t at, uint64_t time)
{
	return (struct moment){ time ?: chunk->untimed_time, chunk->place + at };
}
