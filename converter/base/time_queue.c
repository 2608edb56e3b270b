#include "base/time_queue.h"

#include "base/memory.h"

bool time_queue_push(struct time_queue *queue, struct timed_item entry)
{
	size_t at = queue->count;

	if (!ARRAY_PUSH(queue, entry))
		return false;
	for (; at && timed_item_precedes(&entry, &queue->items[(at - 1) / 2]); at = (at - 1) / 2)
		queue->items[at] = queue->items[(at - 1) / 2];
	queue->items[at] = entry;
	return true;
}

void *time_queue_pop(struct time_queue *queue)
{
	struct timed_item *heap = queue->items;
	if (!queue->count)
		return NULL;

	void *item = heap[0].item;
	struct timed_item last = heap[--queue->count];
	size_t at = 0;
	for (size_t child = 1; child < queue->count; at = child, child = 2 * at + 1) {
		if (child + 1 < queue->count && timed_item_precedes(&heap[child + 1], &heap[child]))
			child++;
		if (!timed_item_precedes(&heap[child], &last))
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
