#include "events/thread_tracker.h"

#include "base/memory.h"
#include "timeline/collect.h"

// A time off the CPU that has begun.
struct absence {
	struct departure departure;
	struct sample_note *note;
	uint64_t since; // its first record, which may be the sample before the departure
	bool is_open;
	bool has_record; // the switch record has come, so the next one is of another switch
};

struct deferred_chain {
	uint8_t *items;
	size_t count, capacity;
	uint64_t cookie; // the kernel never gives out 0
};

struct thread_state {
	struct absence absence;
	struct sample_note *awaiting_chain; // a list
	struct deferred_chain last_chain;
	counter_totals totals;
	bool has_exited;  // it is switched out once more, and that is no wait
	bool is_expiring; // nothing has happened to it since the last collection found it finished
};

// NULL when memory ran out.
static struct thread_state *add_thread(struct thread_tracker *tracker, uint32_t tid)
{
	tracker->threads.table.can_drop = true;

	struct thread_state *thread = INTERNER_ADD(&tracker->threads, tid, NULL);
	if (thread)
		thread->is_expiring = false;
	return thread;
}

static void close_absence(struct thread_tracker *tracker, struct absence *absence,
			  uint64_t duration)
{
	struct sample_note *note = absence->note;

	*absence = (struct absence){ 0 };
	if (note) {
		note->off_cpu = duration;
		sample_note_end_wait(note, &tracker->ready);
	}
}

static void drop_if_lost(struct thread_tracker *tracker, struct absence *absence, uint64_t now)
{
	if (!absence->is_open || !blind_spots_overlap(&tracker->blind_spots, absence->since, now))
		return;
	tracker->lost_waits++;
	close_absence(tracker, absence, 0);
}

static void open_absence(struct thread_tracker *tracker, const struct departure *departure,
			 struct sample_note *note)
{
	const bool is_idle_or_unknown = !departure->tid || departure->tid == UINT32_MAX;
	struct thread_state *thread =
		is_idle_or_unknown ? NULL : add_thread(tracker, departure->tid);
	if (!thread)
		return;

	struct absence *absence = &thread->absence;
	if (note || absence->has_record) { // we missed its return, or two events sampled one switch
		drop_if_lost(tracker, absence, departure->time);
		close_absence(tracker, absence, 0);
	}
	if (!absence->is_open)
		absence->since = departure->time;
	if (note) {
		note->waits++;
		absence->note = note;
	}
	absence->departure = *departure;
	absence->is_open = true;
	absence->has_record = !note;
}

void thread_tracker_switch_out(struct thread_tracker *tracker, const struct departure *departure)
{
	open_absence(tracker, departure, NULL);
}

void thread_tracker_switch_in(struct thread_tracker *tracker, uint32_t tid, uint64_t time)
{
	struct thread_state *thread = INTERNER_FIND(&tracker->threads, tid);
	if (thread)
		drop_if_lost(tracker, &thread->absence, time);
	if (!thread || !thread->absence.is_open)
		return;

	const struct departure from = thread->absence.departure;
	const uint64_t duration = time - MIN(time, from.time);
	struct sample_note *own = duration && !thread->absence.note ? sample_note_new(0) : NULL;
	if (own) {
		*own = (struct sample_note){
			from.pid, from.tid, from.cpu, { from.time, UINT64_MAX }, .off_cpu = duration
		};
		note_list_add(&tracker->ready, own);
	}
	close_absence(tracker, &thread->absence, duration);
}

// False if it is not the chain that the note refers to.
static bool give_chain(const struct deferred_chain *chain, struct sample_note *note)
{
	if (!chain->cookie || note->cookie != chain->cookie)
		return false;

	const uint8_t *copy = chain->count ? memory_copy(chain->items, chain->count) : NULL;
	if (copy)
		note->deferred_chain = (struct span){ copy, chain->count };
	return true;
}

// The notes that are not for the thread's last chain will get none.
static void end_waits_for_chain(struct thread_tracker *tracker, struct thread_state *thread)
{
	while (thread->awaiting_chain) {
		struct sample_note *note = thread->awaiting_chain;

		thread->awaiting_chain = note->next;
		tracker->chains_never_came += !give_chain(&thread->last_chain, note);
		sample_note_end_wait(note, &tracker->ready);
	}
}

void thread_tracker_chain(struct thread_tracker *tracker, uint32_t tid, uint64_t cookie,
			  struct span chain)
{
	struct thread_state *thread = add_thread(tracker, tid);
	if (!thread || !ARRAY_RESERVE(&thread->last_chain, chain.size))
		return;

	if (chain.size)
		memcpy(thread->last_chain.items, chain.data, chain.size);
	thread->last_chain.count = chain.size;
	thread->last_chain.cookie = cookie;
	end_waits_for_chain(tracker, thread);
}

static void turn_into_growth(counter_totals *totals, struct counter_share *counter)
{
	uint64_t *previous = INTERNER_ADD(totals, counter->id, NULL);
	const uint64_t total = counter->value;

	if (!previous)
		return;
	if (total >= *previous) // otherwise it has started afresh, in a thread with a reused id
		counter->value -= *previous;
	*previous = total;
}

void thread_tracker_sample(struct thread_tracker *tracker, const struct recording *recording,
			   struct sample_note *note)
{
	struct thread_state *thread = add_thread(tracker, note->tid);
	if (!thread)
		return;

	for (size_t i = 0; i < note->counter_count; i++) {
		// An inherited counter shares its id with its parent, but counts for one thread.
		const bool is_per_thread =
			recording->events.items[note->counters[i].event]->attr.inherit;
		turn_into_growth(is_per_thread ? &thread->totals : &tracker->shared_totals,
				 &note->counters[i]);
	}
	if (note->is_deferred && !give_chain(&thread->last_chain, note)) {
		note->waits++;
		note->next = thread->awaiting_chain;
		thread->awaiting_chain = note;
	}
	if (note->marks_switch)
		open_absence(
			tracker,
			&(struct departure){ note->pid, note->tid, note->cpu, note->moment.time },
			note);
}

// The last switch of an earlier thread with this number was for good.
void thread_tracker_fork(struct thread_tracker *tracker, uint32_t tid)
{
	struct thread_state *thread = INTERNER_FIND(&tracker->threads, tid);

	if (!thread)
		return;
	close_absence(tracker, &thread->absence, 0);
	interner_release(&thread->totals.table);
	thread->has_exited = thread->is_expiring = false;
}

void thread_tracker_exec(struct thread_tracker *tracker, uint32_t tid)
{
	struct thread_state *thread = INTERNER_FIND(&tracker->threads, tid);

	if (!thread)
		return;
	thread->has_exited = thread->is_expiring = false;
	if (!thread->awaiting_chain)
		return;
	// The chain will be the new program's, but these samples see the old one's mappings.
	thread->last_chain.count = 0;
	thread->last_chain.cookie = thread->awaiting_chain->cookie;
	end_waits_for_chain(tracker, thread);
}

void thread_tracker_exit(struct thread_tracker *tracker, uint32_t tid)
{
	struct thread_state *thread = add_thread(tracker, tid);

	if (thread)
		thread->has_exited = true;
}

void thread_tracker_count_sleepers(struct thread_tracker *tracker)
{
	for (size_t i = 0; i < tracker->threads.count; i++) {
		struct sample_note *note = INTERNER_AT(&tracker->threads, i)->absence.note;
		if (!note || !note->record || note->is_counted || note->waits > 1)
			continue;

		struct sample_note *copy = sample_note_copy(note);
		if (copy)
			note_list_add(&tracker->ready, copy);
		note->is_counted = true;
	}
}

static void drop_thread(struct thread_tracker *tracker, size_t index)
{
	struct thread_state *thread = INTERNER_AT(&tracker->threads, index);

	end_waits_for_chain(tracker, thread);
	free(thread->last_chain.items);
	close_absence(tracker, &thread->absence, 0);
	interner_release(&thread->totals.table);
	interner_drop(&tracker->threads.table, index);
}

static void keep_for_note(struct timeline *timeline, const struct sample_note *note)
{
	timeline_keep(timeline, note->pid, note->tid, note->moment);
}

// Not every thread gets an EXIT record, so one of which nothing is remembered goes too.
static bool is_blank(const struct thread_state *thread)
{
	return !thread->absence.is_open && !thread->awaiting_chain && !thread->totals.count &&
	       !thread->has_exited;
}

void thread_tracker_collect(struct thread_tracker *tracker, struct timeline *timeline)
{
	for (size_t i = 0; i < tracker->threads.count; i++) {
		struct thread_state *thread = INTERNER_AT(&tracker->threads, i);
		const struct absence *absence = &thread->absence;

		if (thread->is_expiring || (is_blank(thread) && !thread->last_chain.cookie)) {
			drop_thread(tracker, i);
			continue;
		}
		thread->is_expiring = thread->has_exited || is_blank(thread);
		if (absence->note)
			keep_for_note(timeline, absence->note);
		else if (absence->is_open)
			timeline_keep(timeline, absence->departure.pid, absence->departure.tid,
				      (struct moment){ absence->departure.time, UINT64_MAX });
		for (const struct sample_note *note = thread->awaiting_chain; note;
		     note = note->next)
			keep_for_note(timeline, note);
	}
	interner_compact(&tracker->threads.table);
}

uint64_t thread_tracker_finish(struct thread_tracker *tracker)
{
	uint64_t waits = 0;

	for (size_t i = 0; i < tracker->threads.count; i++) {
		const struct thread_state *thread = INTERNER_AT(&tracker->threads, i);
		waits += thread->absence.is_open && !thread->has_exited;
		drop_thread(tracker, i);
	}
	interner_release(&tracker->threads.table);
	return waits;
}

void thread_tracker_release(struct thread_tracker *tracker)
{
	thread_tracker_finish(tracker);
	interner_release(&tracker->shared_totals.table);
	blind_spots_release(&tracker->blind_spots);
	note_list_release(&tracker->ready);
}
