#include "joining/joiner.h"

#include "base/arithmetic.h"
#include "base/lock.h"
#include "base/memory.h"
#include "timeline/collect.h"

// How long before a thread's first cut sample, and after its last, witnesses are sought.
static const uint64_t WITNESS_REACH = 10 * NANOSECONDS_PER_SECOND;

enum {
	EPOCH_SIZE = 64 << 20,	 // 8,000 samples with the usual dump
	SIGHTINGS_PER_CUT = 256, // where cut samples are rarer, their reach shrinks in proportion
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

void joiner_init(struct joiner *joiner)
{
	*joiner = (struct joiner){ 0 };
	pthread_mutex_init(&joiner->mutex, NULL);
}

struct join_ticket joiner_begin_job(struct joiner *joiner, size_t chunk_size)
{
	joiner->epoch_size += chunk_size;
	joiner->unfinished_jobs[joiner->epoch % 2]++;
	return (struct join_ticket){ joiner->epoch, joiner->expects_no_cuts };
}

// A job that completes samples counts as one of the epoch before, so that the next round awaits it.
static struct join_ticket begin_completion(struct joiner *joiner)
{
	joiner->unfinished_jobs[(joiner->epoch - 1) % 2]++;
	return (struct join_ticket){ .epoch = joiner->epoch - 1 };
}

void joiner_end_job(struct joiner *joiner, struct join_ticket ticket, struct sightings *taken)
{
	AUTO(sightings_free) struct sightings *sightings = taken;

	// While no stack has been cut lately, only a chunk that has one is worth remembering. Such
	// a chunk is sure to be looked at, so it is unpacked now, while it is in the cache.
	if (sightings &&
	    (sightings->has_cut ? sightings_unpack(sightings) : !ticket.expects_no_cuts)) {
		LOCK_SCOPE(&joiner->mutex);

		sightings->epoch = ticket.epoch;
		sightings->next = joiner->arrived;
		joiner->arrived = TAKE(sightings);
	}
	joiner->unfinished_jobs[ticket.epoch % 2]--;
}

bool joiner_epoch_is_full(const struct joiner *joiner)
{
	return joiner->epoch_size >= EPOCH_SIZE;
}

bool joiner_awaits_jobs(const struct joiner *joiner)
{
	return joiner->unfinished_jobs[(joiner->epoch - 1) % 2];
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
		if (batch->epoch >= epoch && batch->times.last >= time) {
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

// Returns the span of them all.
static struct interval widen_spans(thread_table *threads, uint64_t cut_count,
				   uint64_t sighting_count)
{
	const uint64_t reach =
		cut_count * SIGHTINGS_PER_CUT >= sighting_count
			? WITNESS_REACH
			: WITNESS_REACH / sighting_count * cut_count * SIGHTINGS_PER_CUT;
	struct interval all = { UINT64_MAX, 0 };

	for (size_t i = 0; i < threads->count; i++) {
		struct thread *thread = INTERNER_AT(threads, i);
		thread->from -= MIN(thread->from, reach);
		thread->until = saturating_add(thread->until, reach);
		all = (struct interval){ MIN(all.first, thread->from),
					 MAX(all.last, thread->until) };
	}
	return all;
}

static bool find_witnesses(struct sightings *batch, bool is_due, thread_table *threads)
{
	struct thread *thread = NULL;

	for (struct sighting *each = batch->items; each < batch->items + batch->count; each++) {
		const struct thread_key key = { each->life, each->tid };
		const uint64_t time = each->moment.time;
		if (each == batch->items || each[-1].tid != each->tid ||
		    each[-1].life != each->life)
			thread = INTERNER_FIND(threads, key);
		if (!thread || time < thread->from || time > thread->until)
			continue;
		if (!sightings_unpack(batch))
			return false;

		const struct witness witness = { each->moment,
						 { batch->steps.items + each->first_step,
						   each->step_count },
						 is_due && each->cut ? &each->cut : NULL,
						 each->dump_size,
						 each->is_cut };
		if (!ARRAY_PUSH(&thread->witnesses, witness))
			return false;
	}
	return true;
}

static void threads_release(thread_table *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		free(INTERNER_AT(threads, i)->witnesses.items);
	interner_release(&threads->table);
}

static struct error *complete_before(struct joiner *joiner, uint64_t epoch,
				     struct thread_taker taker)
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

	const struct interval span = widen_spans(&threads, cut_count, sighting_count);
	for (struct sightings *batch = joiner->held; batch; batch = batch->next) {
		if (batch->times.last >= span.first && batch->times.first <= span.last &&
		    !find_witnesses(batch, batch->epoch < epoch, &threads))
			return error_no_memory();
	}
	for (size_t i = 0; i < threads.count; i++)
		TRY(taker.take(taker.context, &INTERNER_AT(&threads, i)->witnesses,
			       begin_completion(joiner)));
	for (struct sightings *batch = joiner->held; batch; batch = batch->next) {
		if (batch->epoch < epoch)
			batch->cut_count = 0;
	}
	return NULL;
}

static bool has_cut_since(const struct joiner *joiner, uint64_t epoch)
{
	for (const struct sightings *batch = joiner->held; batch; batch = batch->next) {
		if (batch->has_cut && batch->epoch >= epoch)
			return true;
	}
	return false;
}

struct error *joiner_end_epoch(struct joiner *joiner, bool expects_deep_stacks,
			       struct thread_taker taker)
{
	joiner->epoch_size = 0;
	if (++joiner->epoch < 2)
		return NULL;

	const uint64_t newest = joiner->epoch - 2; // whose jobs are done
	hold_up_to(joiner, newest);
	forget_before(joiner, joiner->first_witnesses, 0);
	joiner->first_witnesses = newest - MIN(newest, 1);
	joiner->expects_no_cuts =
		!expects_deep_stacks && !has_cut_since(joiner, joiner->first_witnesses);
	return complete_before(joiner, newest, taker);
}

struct error *joiner_flush(struct joiner *joiner, struct thread_taker taker)
{
	hold_up_to(joiner, UINT64_MAX);
	forget_before(joiner, joiner->first_witnesses, 0);
	return complete_before(joiner, UINT64_MAX, taker);
}

void joiner_forget_old(struct joiner *joiner)
{
	uint64_t now = 0;

	for (const struct sightings *batch = joiner->held; batch; batch = batch->next)
		now = MAX(now, batch->times.last);
	forget_before(joiner, 0, now - MIN(now, WITNESS_REACH));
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
