// A queue that gives items back in order of time, and those of equal time in order of rank.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct timed_item {
	uint64_t time, rank;
	void *item;
};

// A zeroed queue is empty. It does not own what the items point to.
struct time_queue {
	struct timed_item *items; // a binary heap
	size_t count, capacity;
};

static inline bool timed_item_precedes(const struct timed_item *a, const struct timed_item *b)
{
	return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

// NULL if the queue is empty.
static inline const struct timed_item *time_queue_first(const struct time_queue *queue)
{
	return queue->count ? queue->items : NULL;
}

MUST_USE bool time_queue_push(struct time_queue *queue, struct timed_item entry);
// Removes the first item, and returns it; NULL if there is none.
void *time_queue_pop(struct time_queue *queue);
void time_queue_release(struct time_queue *queue);
