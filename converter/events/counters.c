#include "events/counters.h"

void counter_tracker_apply(struct counter_tracker *tracker, const struct recording *recording,
			   struct sample_note *note)
{
	tracker->totals.value_size = sizeof(uint64_t);
	for (size_t i = 0; i < note->counter_count; i++) {
		struct counter_share *counter = &note->counters[i];
		// An inherited counter shares its id with its parent, but counts for one thread.
		bool is_per_thread = recording->events.items[counter->event]->attr.inherit;
		uint64_t key[] = { counter->id, is_per_thread ? note->tid : 0 };
		uint64_t *previous =
			interned_value(interner_add(&tracker->totals, key, sizeof(key), NULL));
		uint64_t total = counter->value;

		if (!previous)
			continue;
		if (total >=
		    *previous) // otherwise it has started afresh, in a thread with a reused id
			counter->value -= *previous;
		*previous = total;
	}
}

void counter_tracker_release(struct counter_tracker *tracker)
{
	interner_release(&tracker->totals);
}
