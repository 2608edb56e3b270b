// A temporary file for records that must wait longer than memory allows.
//
// It is filled one segment at a time. A segment from which everything has been discarded is given
// back to the file system and used again, so the file is no longer than what waits at one time.
#pragma once

#include "base/error.h"
#include "perfdata/block.h"

// Set `pool`, and zero the rest. The file is made when it is first needed.
struct spill {
	struct block_pool *pool;
	bool is_open;
	int fd;
	struct {
		struct spill_segment **items;
		size_t count, capacity;
	} segments;
	struct spill_segment *filling; // may be NULL
	size_t filled;
	struct ZSTD_CCtx_s *zstd;
};

struct spilled {
	struct spill_segment *segment;
	uint64_t offset;
	size_t stored_size, size;
};

// Takes at most BLOCK_SIZE bytes. What came compressed should be packed again, or it could fill
// the disk.
MUST_USE struct error *spill_write(struct spill *spill, struct span bytes, bool should_pack,
				   struct spilled *ret);
// These two are thread-safe. The bytes come back at the start of a new block.
MUST_USE struct error *spill_read(const struct spill *spill, const struct spilled *place,
				  struct block **ret);
void spill_discard(const struct spill *spill, const struct spilled *place);
void spill_close(struct spill *spill);
