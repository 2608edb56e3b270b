// The records of an input, one after another, with compressed ones unpacked.
//
// Records are not copied: each lies in a block, which is a mapped file or a buffer that a stream or
// zstd has filled. Whoever holds the block may read the record for as long as it likes.
#pragma once

#include "perfdata/input.h"
#include "perfdata/record.h"

enum {
	RESIDENT_BUDGET = 80 << 20, // for records that have been read and are not done with
	MAX_UNPACKED_PER_RECORD = 512 << 20,
	MAX_TRACING_DATA_SIZE = 256 << 20,
};

// Bytes that have not been parsed yet.
struct unparsed {
	struct span unread;
	struct block *block;
	uint64_t offset; // of `unread` within the part
};

struct reader {
	struct recording recording;
	struct input input;
	struct block_pool blocks;
	struct warnings *warnings;

	// Why the records ended early, to explain a recording that gave no samples; else NULL.
	const char *early_end;
	bool has_compressed_records;
	uint64_t hardware_trace_size;

	size_t part;
	uint64_t finished_parts_size;
	size_t evicted_size; // of the current part
	struct unparsed stored, unpacked;
	struct ZSTD_DCtx_s *zstd;
	struct span packed; // what is left of the current compressed record
	bool is_unpacking;
	uint64_t packed_offset, unpacked_size; // of that record
	uint8_t *tracing_data;
};

// Close the reader even after an error. Errors do not name the input.
MUST_USE struct error *reader_open(struct reader *reader, const char *path,
				   struct warnings *warnings);
// Gives up the memory of the records, once they are all done with.
void reader_finish(struct reader *reader);
void reader_close(struct reader *reader);

// Sets `ret->body.data` to NULL at the end, and when the feed's patience is used up. Damage ends a
// part with a warning, not an error. The record lasts until the next call, or for as long as its
// block is held.
MUST_USE struct error *reader_next(struct reader *reader, struct record *ret);

static inline bool reader_is_at_end(const struct reader *reader)
{
	return reader->part >= reader->input.parts.count;
}

// NULL unless the input is read as a stream.
static inline struct feed *reader_feed(const struct reader *reader)
{
	return reader->input.stream ? byte_source_feed(reader->input.stream) : NULL;
}

// Ends the current part with a warning, at the record that was just read.
void reader_end_at(struct reader *reader, const struct record *record, const char *cause);

// Takes what has been read of a mapped file out of resident memory, once it lies far enough behind.
// Whoever holds a record's block for longer should evict the record after use.
void reader_evict_behind(struct reader *reader);

// Whether that is still to happen to some bytes that have been read.
bool reader_is_near(const struct reader *reader, const struct block *block, struct span bytes);

// How many of `input.size` bytes have been read.
uint64_t reader_position(const struct reader *reader);
