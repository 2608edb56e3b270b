// Works on items in parallel, and concludes them one at a time in their order.
//
// No thread ever waits for its turn: it goes back to the pool, to help with the item that is late.
#pragma once

#include "base/pool.h"

struct sequence {
	size_t count;
	size_t width;  // how many may be worked on at once
	size_t window; // how many may be begun and not yet concluded
	void (*work)(void *context, size_t index);
	void (*conclude)(void *context, size_t index);
	void *context;
};

// Fails only before anything has begun.
MUST_USE struct error *sequence_run(const struct sequence *sequence, struct pool *pool);
