// The memory that records lie in: a mapped file, or a buffer from a pool.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/mapped_file.h"

enum {
	BLOCK_SIZE = 1 << 20,
	// A file leaves memory in steps of this size, since each step interrupts every thread.
	STRETCH_SIZE = 8 << 20,
	COUNTED_STRETCHES = 64, // those that share a count go late, which is harmless
};

struct block {
	const struct mapped_file *file;			     // NULL for a buffer
	_Atomic unsigned stretch_holders[COUNTED_STRETCHES]; // for a file, in place of all below

	struct block_pool *pool;
	_Atomic unsigned references;
	unsigned waiting_chunks; // for the one thread that reads
	struct block *next_free;
	struct block *twin; // in the other half of its huge page
	bool is_free;
	uint8_t *data; // BLOCK_SIZE bytes
};

struct block_pool {
	pthread_mutex_t mutex;
	struct block *free;
};

void block_pool_init(struct block_pool *pool);
// Frees the blocks that are not in use, and whose twins are not. Not thread-safe.
void block_pool_shrink(struct block_pool *pool);
// Every block must have been given back.
void block_pool_release(struct block_pool *pool);

// These are thread-safe. A new block has one reference; NULL when memory ran out.
struct block *block_new(struct block_pool *pool);
void block_hold(struct block *block); // a buffer
void block_drop(struct block *block);
