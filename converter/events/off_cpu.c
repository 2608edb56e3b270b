#include "events/off_cpu.h"

struct absence {
	struct departure departure;
	struct sample_note *note;
	bool is_open;
	bool has_record; // the switch record has come, so the next one is of another switch
	bool has_exited;
};

static void close_absence(struct absence *absence, uint64_t duration)
{
	struct sample_note *note = absence->note;

	*absence = (struct absence){ .has_exited = absence->has_exited };
	if (note) {
		note->off_cpu = duration;
		sample_note_end_wait(note);
	}
}

// NULL for the idle task, and when memory ran out.
static struct absence *add_task(struct off_cpu_tracker *tracker, uint32_t tid)
{
	if (!tid || tid == UINT32_MAX)
		return NULL;
	tracker->tasks.value_size = sizeof(struct absence);
	return interned_value(interner_add(&tracker->tasks, &tid, sizeof(tid), NULL));
}

void off_cpu_switch_out(struct off_cpu_tracker *tracker, const struct departure *departure,
			struct sample_note *note)
{
	struct absence *absence = add_task(tracker, departure->tid);
	if (!absence)
		return;
	if (note || absence->has_record) // we missed its return, or two events sampled one switch
		close_absence(absence, 0);
	if (note) {
		note->waits++;
		absence->note = note;
	}
	absence->departure = *departure;
	absence->is_open = true;
	absence->has_record = !note;
}

uint64_t off_cpu_switch_in(struct off_cpu_tracker *tracker, uint32_t tid, uint64_t time,
			   struct departure *unsampled)
{
	struct absence *absence = interned_value(interner_find(&tracker->tasks, &tid, sizeof(tid)));
	if (!absence || !absence->is_open)
		return 0;

	uint64_t duration = time - MIN(time, absence->departure.time);
	bool was_sampled = absence->note;

	*unsampled = absence->departure;
	close_absence(absence, duration);
	return was_sampled ? 0 : duration;
}

void off_cpu_forget(struct off_cpu_tracker *tracker, uint32_t tid)
{
	struct absence *absence = interned_value(interner_find(&tracker->tasks, &tid, sizeof(tid)));

	if (!absence)
		return;
	close_absence(absence, 0);
	absence->has_exited = false;
}

void off_cpu_exit(struct off_cpu_tracker *tracker, uint32_t tid)
{
	struct absence *absence = add_task(tracker, tid);

	if (absence)
		absence->has_exited = true;
}

uint64_t off_cpu_finish(struct off_cpu_tracker *tracker)
{
	uint64_t waits = 0;

	for (size_t i = 0; i < tracker->tasks.count; i++) {
		struct absence *absence = interned_value(tracker->tasks.items[i]);
		waits += absence->is_open && !absence->has_exited;
		close_absence(absence, 0);
	}
	interner_release(&tracker->tasks);
	return waits;
}
