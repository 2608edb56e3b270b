#include "events/deferred.h"

#include "base/memory.h"

// Ends the waits of a thread's notes, giving the chain, unless it is NULL, to those with the
// cookie.
static void flush(struct deferred_tracker *tracker, struct sample_note **list, uint64_t cookie,
		  const struct span *chain)
{
	while (list && *list) {
		struct sample_note *note = *list;
		bool matches = chain && note->cookie == cookie;
		uint8_t *copy = matches && chain->size ? memory_new_raw(chain->size, 1) : NULL;

		*list = note->next_deferred;
		if (copy)
			note->deferred_chain =
				(struct span){ memcpy(copy, chain->data, chain->size),
					       chain->size };
		tracker->unmatched += !matches;
		sample_note_end_wait(note);
	}
}

void deferred_tracker_wait(struct deferred_tracker *tracker, struct sample_note *note)
{
	tracker->waiting.value_size = sizeof(struct sample_note *);

	struct sample_note **list = interned_value(
		interner_add(&tracker->waiting, &note->tid, sizeof(note->tid), NULL));
	if (!list)
		return;
	note->waits++;
	note->next_deferred = *list;
	*list = note;
}

void deferred_tracker_deliver(struct deferred_tracker *tracker, uint32_t tid, uint64_t cookie,
			      struct span chain)
{
	flush(tracker, interned_value(interner_find(&tracker->waiting, &tid, sizeof(tid))), cookie,
	      &chain);
}

void deferred_tracker_finish(struct deferred_tracker *tracker)
{
	for (size_t i = 0; i < tracker->waiting.count; i++)
		flush(tracker, interned_value(tracker->waiting.items[i]), 0, NULL);
	interner_release(&tracker->waiting);
}
