// Adds to the values of a large interner in batches, so that their cache misses overlap.
#pragma once

#include "base/interner.h"

enum {
	FEED_BATCH_SIZE = 32
};

// Set the first two members, and zero the rest.
struct interner_feed {
	struct interner *table;
	void (*combine)(void *value, const void *addend, size_t value_size);
	bool failed; // memory ran out

	size_t pending_count;
	struct {
		uint64_t hash;
		size_t at, key_size;
	} pending[FEED_BATCH_SIZE];
	struct {
		uint64_t *items;
		size_t count, capacity;
	} words; // for each, the addend and then the key
};

// Returns a zeroed addend for the caller to fill before the next call; NULL when memory ran out.
void *interner_feed_add(struct interner_feed *feed, const void *key, size_t key_size);
// Brings the table up to date.
void interner_feed_flush(struct interner_feed *feed);
void interner_feed_release(struct interner_feed *feed);
