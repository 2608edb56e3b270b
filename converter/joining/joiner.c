#include "joining/joiner.h"

#include "base/arithmetic.h"
#include "base/lock.h"
#include "base/memory.h"
#include "joining/callers.h"
#include "timeline/collect.h"

// How long before a thread's first cut sample, and after its last, witnesses are sought.
static const uint64_t WITNESS_REACH = 10 * NANOSECONDS_PER_SECOND;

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

void joiner_init(struct joiner *joiner)
{
	*joiner = (struct joiner){ 0 };
	pthread_mutex_init(&joiner->mutex, NULL);
}

void joiner_add(struct joiner *joiner, struct sightings *sightings, uint64_t epoch)
{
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

// The notes go one by one, since together their trails could be far larger than the input.
static struct error *complete_thread(struct witness_list *witnesses, struct note_taker taker)
{
	SCOPED(evidence_release) struct evidence evidence;
	uint32_t longest = 0;

	if (!evidence_gather(&evidence, witnesses))
		return error_no_memory();
	for (size_t i = 0; i < witnesses->count; i++)
		longest = MAX(longest, witnesses->items[i].trail.count);

	AUTO(free)
	struct trail_step *room = memory_new_raw(longest + MAX_JOINED_STEPS, sizeof(*room));
	for (uint32_t i = 0; room && i < witnesses->count; i++) {
		const struct witness *witness = &witnesses->items[i];
		if (!witness->cut)
			continue;

		struct sample_note *note = *witness->cut;
		struct trail stack = { room, witness->trail.count };
		memcpy(room, witness->trail.steps, stack.count * sizeof(*room));
		callers_add(&evidence, i, &stack);
		note->trail = (struct trail){ memory_copy(room, stack.count * sizeof(*room)),
					      stack.count };
		note->is_joined = stack.count > witness->trail.count;
		if (!note->trail.steps)
			return error_no_memory();
		TRY(taker.take(taker.context, TAKE(*witness->cut)));
	}
	return room ? NULL : error_no_memory();
}

static void threads_release(thread_table *threads)
{
	for (size_t i = 0; i < threads->count; i++)
		free(INTERNER_AT(threads, i)->witnesses.items);
	interner_release(&threads->table);
}

static struct error *complete_before(struct joiner *joiner, uint64_t epoch, struct note_taker taker)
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
		TRY(complete_thread(&INTERNER_AT(&threads, i)->witnesses, taker));
	for (struct sightings *batch = joiner->held; batch; batch = batch->next) {
		if (batch->epoch < epoch)
			batch->cut_count = 0;
	}
	return NULL;
}

struct error *joiner_end_epoch(struct joiner *joiner, uint64_t epoch, struct note_taker taker)
{
	hold_up_to(joiner, epoch);
	TRY(complete_before(joiner, epoch, taker));
	forget_before(joiner, epoch - MIN(epoch, 1), 0);
	return NULL;
}

bool joiner_is_idle(const struct joiner *joiner)
{
	for (const struct sightings *batch = joiner->held; batch; batch = batch->next) {
		if (batch->has_cut)
			return false;
	}
	return true;
}

struct error *joiner_flush(struct joiner *joiner, struct note_taker taker)
{
	uint64_t now = 0;

	hold_up_to(joiner, UINT64_MAX);
	TRY(complete_before(joiner, UINT64_MAX, taker));
	for (const struct sightings *batch = joiner->held; batch; batch = batch->next)
		now = MAX(now, batch->times.last);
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
