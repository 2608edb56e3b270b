#include "scanning/throttles.h"

enum {
	MAX_COUNTERS = 1 << 20, // for a recording whose ids cannot be checked
};

// At the lowest CONFIG_HZ. A task's counter seems to be off for longer only while the task sleeps.
static const uint64_t LONGEST_TICK = NANOSECONDS_PER_SECOND / 100;

struct throttled_counter {
	uint32_t event;
	bool is_off;
	uint64_t since;
	uint64_t times, time_off;
};

void throttles_see(struct throttles *throttles, const struct recording *recording,
		   const struct record *record, struct scan_counts *counts)
{
	struct cursor in = cursor_over(record->body, recording->big_endian);
	const uint64_t time = cursor_u64(&in), id = cursor_u64(&in);
	const struct event *event = recording->events.count == 1
					    ? recording->events.items[0]
					    : recording_event_by_id(recording, id);

	if (in.overrun)
		record_count_add(&counts->damaged, record);
	if (in.overrun || !event || throttles->counters.count == MAX_COUNTERS)
		return;

	struct throttled_counter *counter = INTERNER_ADD(&throttles->counters, id, NULL);
	if (!counter)
		return;
	// The tasks on a CPU share an id, so another's THROTTLE ends an interval too.
	if (counter->is_off && time > counter->since)
		counter->time_off = saturating_add(
			counter->time_off, MIN(time - counter->since,
					       recording->is_per_task ? LONGEST_TICK : UINT64_MAX));
	counter->event = event->index;
	counter->is_off = record->type == RECORD_THROTTLE;
	counter->since = time;
	counter->times += counter->is_off;
}

void throttles_take(struct throttles *throttles, const struct catalog *catalog,
		    struct scan_counts *counts)
{
	struct throttling *worst = &counts->throttling;

	for (size_t i = 0; i < throttles->counters.count; i++) {
		struct throttled_counter *counter = INTERNER_AT(&throttles->counters, i);
		const bool is_selected = counter->event < catalog->event_count &&
					 catalog->events[counter->event].is_selected;

		if (is_selected && (!worst->times || counter->time_off > worst->time_off)) {
			worst->time_off = counter->time_off;
			worst->event = counter->event;
		}
		worst->times += is_selected ? counter->times : 0;
		counter->times = counter->time_off = 0;
	}
}

void throttles_release(struct throttles *throttles)
{
	interner_release(&throttles->counters.table);
}
