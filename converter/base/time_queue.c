#include "base/time_queue.h"

#include "base/memory.h"

struct time_queue_entry {
	uint64_t time, arrival;
	void *item;
};

static bool precedes(const struct time_queue_entry *a, const struct time_queue_entry *b)
{
	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

bool time_queue_push(struct time_queue *queue, uint64_t time, void *item)
{
	struct time_queue_entry entry = { time, queue->arrivals++, item };
	size_t at = queue->count;

	if (!ARRAY_PUSH(queue, entry))
		return false;
	for (; at && precedes(&entry, &queue->items[(at - 1) / 2]); at = (at - 1) / 2)
		queue->items[at] = queue->items[(at - 1) / 2];
	queue->items[at] = entry;
	return true;
}

void *time_queue_peek(const struct time_queue *queue, uint64_t limit)
{
	return queue->count && queue->items[0].time <= limit ? queue->items[0].item : NULL;
}

void *time_queue_pop(struct time_queue *queue, uint64_t limit)
{
	struct time_queue_entry *heap = queue->items;
	void *item = time_queue_peek(queue, limit);
	if (!item)
		return NULL;

	struct time_queue_entry last = heap[--queue->count];
	size_t at = 0;
	for (size_t child = 1; child < queue->count; at = child, child = 2 * at + 1) {
		if (child + 1 < queue->count && precedes(&heap[child + 1], &heap[child]))
			child++;
		if (!precedes(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return item;
}

void time_queue_release(struct time_queue *queue)
{
	free(queue->items);
	*queue = (struct time_queue){ 0 };
}
