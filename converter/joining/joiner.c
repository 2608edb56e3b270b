#include "joining/joiner.h"

#include "base/lock.h"
#include "base/memory.h"
#include "joining/witnesses.h"
#include "timeline/collect.h"

// Where cut samples are rarer than one in so many, their reach shrinks in proportion.
enum {
	SIGHTINGS_PER_CUT = 256
};

// One life of a thread that has samples to complete.
struct thread {
	uint64_t from, until; // the times of those samples, and then of their witnesses
	struct witness_list witnesses;
};

typedef INTERNER_OF(struct thread) thread_table;

struct thread_key {
	uint64_t life, tid;
};

void joiner_init(struct joiner *joiner, struct pool *pool)
{
	*joiner = (struct joiner){ .pool = pool };
	pthread_mutex_init(&joiner->mutex, NULL);
}

void joiner_add(struct joiner *joiner, struct sightings *sightings, uint64_t epoch)
{
	if (!sightings)
		return;

	LOCK_SCOPE(&joiner->mutex);
	sightings->epoch = epoch;
	sightings->next = joiner->arrived;
	joiner->arrived = sightings;
}

static void hold_up_to(struct joiner *joiner, uint64_t epoch)
{
	LOCK_SCOPE(&joiner->mutex);

	for (struct sightings **link = &joiner->arrived, *batch; (batch = *link);) {
		if (batch->epoch > epoch) {
			link = &batch->next;
			continue;
		}
		*link = batch->next;
		batch->next = joiner->held;
		joiner->held = batch;
	}
}

static void forget_before(struct joiner *joiner, uint64_t epoch, uint64_t time)
{
	for (struct sightings **link = &joiner->held, *batch; (batch = *link);) {
		if (batch->epoch >= epoch && batch->latest_time >= time) {
			link = &batch->next;
			continue;
		}
		*link = batch->next;
		sightings_free(batch);
	}
}

void joiner_release(struct joiner *joiner)
{
	hold_up_to(joiner, UINT64_MAX);
	forget_before(joiner, UINT64_MAX, 0);
	pthread_mutex_destroy(&joiner->mutex);
}

static bool find_threads(const struct sightings *batch, thread_table *threads)
{
	for (const struct sighting *each = batch->items; each < batch->items + batch->count;
	     each++) {
		const struct thread_key key = { each->life, each->tid };
		const uint64_t time = each->moment.time;
		bool added;
		if (!each->cut)
			continue;

		struct thread *thread = INTERNER_ADD(threads, key, &added);
		if (!thread)
			return false;
		thread->from = added ? time : MIN(thread->from, time);
		thread->until = MAX(thread->until, time);
	}
	return true;
}

static void widen_spans(thread_table *threads, uint64_t cut_count, uint64_t sighting_count)
{
	const uint64_t reach =
		cut_count * SIGHTINGS_PER_CUT >= sighting_count
			? WITNESS_REACH
			: WITNESS_REACH / sighting_count * cut_count * SIGHTINGS_PER_CUT;
	for (size_t i = 0; i < threads->count; i++) {
		struct thread *thread = INTERNER_AT(threads, i);
		thread->from -= MIN(thread->from, reach);
		thread->until = saturating_add(thread->until, reach);
	}
}

static bool find_witnesses(const struct sightings *batch, bool is_due, thread_table *threads)
{
	struct thread *thread = NULL;

	for (const struct sighting *each = batch->items; each < batch->items + batch->count;
	     each++) {
		const struct thread_key key = { each->life, each->tid };
		const uint64_t time = each->moment.time;
		if (each == batch->items || each[-1].tid != each->tid ||
		    each[-1].life != each->life)
			thread = INTERNER_FIND(threads, key);
		if (!thread || time < thread->from || time > thread->until)
			continue;

		const struct witness witness = { each->moment,
						 { batch->steps.items + each->first_step,
						   each->step_count },
						 is_due ? each->cut : NULL,
						 each->dump_size,
						 each->is_cut };
		if (!ARRAY_PUSH(&thread->witnesses, witness))
			return false;
	}
	return true;
}

static void complete_thread(void *threads, size_t index)
{
	witnesses_complete(&INTERNER_AT((thread_table *)threads, index)->witnesses);
}

static void threads_release(thread_table *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		free(INTERNER_AT(threads, i)->witnesses.items);
	interner_release(&threads->table);
}

static void hand_back(struct sightings *batch, struct note_list *ready)
{
	for (size_t i = 0; batch->cut_count && i < batch->count; i++) {
		if (batch->items[i].cut)
			note_list_add(ready, TAKE(batch->items[i].cut));
	}
	batch->cut_count = 0;
}

static struct error *complete_before(struct joiner *joiner, uint64_t epoch, struct note_list *ready)
{
	SCOPED(threads_release) thread_table threads = { 0 };
	uint64_t cut_count = 0, sighting_count = 0;

	for (const struct sightings *batch = joiner->held; batch; batch = batch->next) {
		sighting_count += batch->count;
		cut_count += batch->epoch < epoch ? batch->cut_count : 0;
		if (batch->epoch < epoch && batch->cut_count && !find_threads(batch, &threads))
			return error_no_memory();
	}
	if (!threads.count)
		return NULL;
	widen_spans(&threads, cut_count, sighting_count);
	for (const struct sightings *batch = joiner->held; batch; batch = batch->next) {
		if (!find_witnesses(batch, batch->epoch < epoch, &threads))
			return error_no_memory();
	}
	pool_for_each(joiner->pool, threads.count, complete_thread, &threads);
	for (struct sightings *batch = joiner->held; batch; batch = batch->next) {
		if (batch->epoch < epoch)
			hand_back(batch, ready);
	}
	return NULL;
}

struct error *joiner_end_epoch(struct joiner *joiner, uint64_t epoch, struct note_list *ready)
{
	hold_up_to(joiner, epoch);
	TRY(complete_before(joiner, epoch, ready));
	forget_before(joiner, epoch - MIN(epoch, 1), 0);
	return NULL;
}

struct error *joiner_flush(struct joiner *joiner, struct note_list *ready)
{
	uint64_t now = 0;

	hold_up_to(joiner, UINT64_MAX);
	TRY(complete_before(joiner, UINT64_MAX, ready));
	for (const struct sightings *batch = joiner->held; batch; batch = batch->next)
		now = MAX(now, batch->latest_time);
	forget_before(joiner, 0, now - MIN(now, WITNESS_REACH));
	return NULL;
}

static void keep_for_list(const struct sightings *list, struct timeline *timeline)
{
	for (const struct sightings *batch = list; batch; batch = batch->next) {
		for (size_t i = 0; batch->cut_count && i < batch->count; i++) {
			const struct sample_note *note = batch->items[i].cut;
			if (note)
				timeline_keep(timeline, note->pid, note->tid, note->moment);
		}
	}
}

void joiner_keep(struct joiner *joiner, struct timeline *timeline)
{
	keep_for_list(joiner->arrived, timeline);
	keep_for_list(joiner->held, timeline);
}
