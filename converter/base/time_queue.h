// A queue that gives items back in order of time, and those of equal time in order of arrival.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

// A zeroed queue is empty. It does not own what the items point to.
struct time_queue {
	struct time_queue_entry *items; // a binary heap
	size_t count, capacity;
	uint64_t arrivals;
};

MUST_USE bool time_queue_push(struct time_queue *queue, uint64_t time, void *item);
// The earliest item if its time is at most `limit`, else NULL.
void *time_queue_peek(const struct time_queue *queue, uint64_t limit);
// The same, but removes it.
void *time_queue_pop(struct time_queue *queue, uint64_t limit);
void time_queue_release(struct time_queue *queue);
