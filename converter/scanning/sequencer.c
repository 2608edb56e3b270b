#include "scanning/sequencer.h"

#include "timeline/collect.h"

enum {
	NOTES_PER_JOB = 512
};

// However little changes, the end of a window brings a collection this long after the last. What
// has exited may hold much that the timeline does not count: binaries, jitdumps, deleted files.
static const uint64_t COLLECTION_INTERVAL = 10 * NANOSECONDS_PER_SECOND;

void sequencer_init(struct sequencer *sequencer, struct target *target, struct reader *reader,
		    struct scan_counts *counts)
{
	*sequencer = (struct sequencer){
		.target = target,
		.reader = reader,
		.backlog.spill.pool = &reader->blocks,
		.changes = { target, counts, .mapper.target = target },
		.windows.length = target->options->window_length,
	};
}

void sequencer_release(struct sequencer *sequencer)
{
	changes_release(&sequencer->changes);
	waiting_chunk_free(sequencer->filling);
	backlog_release(&sequencer->backlog);
}

static struct error *catch_up(struct sequencer *sequencer)
{
	sequencer->window_has_contents = true;
	return dispatcher_catch_up(&sequencer->target->dispatcher,
				   backlog_spare(&sequencer->backlog));
}

static struct error *sum_ready_notes(struct sequencer *sequencer)
{
	struct target *target = sequencer->target;
	struct note_list *ready = &sequencer->changes.threads.ready;

	if (!ready->count)
		return NULL;
	TRY(target_update_all(target));
	TRY(dispatcher_add_notes(&target->dispatcher, ready, timeline_publish(target->timeline)));
	return catch_up(sequencer);
}

static struct error *detach_waiting_notes(struct chunk *chunk)
{
	for (size_t i = 0; i < chunk->notes.count; i++) {
		struct chunk_note *entry = &chunk->notes.items[i];
		struct record record = { 0 };
		if (!entry->note->waits)
			continue;

		TRY(chunk_load(chunk));
		if (!chunk_record(chunk, entry->offset, &record))
			return error_new("it was rewritten while it was being read");
		if (!sample_note_detach(entry->note, &record))
			return error_no_memory();
		entry->note->moment = chunk_moment(chunk, entry->offset, entry->note->moment.time);
		entry->note = NULL;
	}
	return NULL;
}

static struct error *sum_chunk(struct sequencer *sequencer, struct chunk *chunk)
{
	struct target *target = sequencer->target;

	TRY(detach_waiting_notes(chunk));
	TRY(target_update_all(target));
	TRY(dispatcher_add_chunk(&target->dispatcher, chunk, timeline_publish(target->timeline)));
	return catch_up(sequencer);
}

// Without times, and at the end, nothing can come late.
static bool is_held_back(const struct sequencer *sequencer, const struct waiting_chunk *waiting,
			 uint64_t limit)
{
	return waiting->position >= sequencer->released.position && time_is_real(limit) &&
	       !sequencer->windows.length;
}

static struct error *step_first_chunk(struct sequencer *sequencer, uint64_t limit)
{
	struct backlog *backlog = &sequencer->backlog;
	AUTO(waiting_chunk_free) struct waiting_chunk *waiting = backlog_take(backlog);
	struct chunk *chunk = &waiting->chunk;

	chunk->is_out_of_turn = !reader_is_near(sequencer->reader, chunk->block, chunk->bytes);
	if (waiting->stage == STAGE_SUM && is_held_back(sequencer, waiting, limit)) {
		waiting->held_until = limit + 1;
		return backlog_add(backlog, &waiting);
	}
	if (waiting->stage == STAGE_SUM)
		return sum_chunk(sequencer, chunk);
	if (waiting->stage == STAGE_SPLIT)
		return window_split_chunk(&sequencer->windows, &sequencer->target->context, backlog,
					  &waiting);

	TRY(changes_take_from(&sequencer->changes, waiting));
	waiting->stage = sequencer->windows.length ? STAGE_SPLIT : STAGE_SUM;
	return waiting->sample_count ? backlog_add(backlog, &waiting) : NULL;
}

static void lower_to_samples_of(struct moment *horizon, const struct waiting_chunk *waiting)
{
	if (!waiting || !waiting->sample_count)
		return;

	const struct moment first = { waiting->times.first, waiting->chunk.place };
	if (moment_precedes(first, *horizon))
		*horizon = first;
}

// Collections depend on the records alone, never on the pace of the threads.
static struct error *collect(struct sequencer *sequencer)
{
	const struct time_queue *chunks = &sequencer->backlog.queue;
	struct target *target = sequencer->target;
	struct moment horizon = sequencer->now;

	for (size_t i = 0; chunks->items && i < chunks->count; i++)
		lower_to_samples_of(&horizon, chunks->items[i].item);
	lower_to_samples_of(&horizon, sequencer->filling);

	sequencer->collected_at = sequencer->now.time;
	TRY(dispatcher_drain(&target->dispatcher));
	thread_tracker_collect(&sequencer->changes.threads, target->timeline);
	TRY(sum_ready_notes(sequencer));
	TRY(dispatcher_forget_views(&target->dispatcher, target->timeline));
	jitdump_set_unmark(&sequencer->changes.mapper.jitdumps);
	return timeline_collect(target->timeline, horizon);
}

static struct error *apply_first_change(struct sequencer *sequencer, const struct change *change)
{
	if (moment_precedes(sequencer->now, change->moment))
		sequencer->now = change->moment;
	TRY(changes_apply_first(&sequencer->changes));
	if (sequencer->changes.threads.ready.count >= NOTES_PER_JOB)
		TRY(sum_ready_notes(sequencer));
	return timeline_should_collect(sequencer->target->timeline) ? collect(sequencer) : NULL;
}

// Opens the window that holds `time`, unless the open one has to be closed first.
static bool enter_window(struct sequencer *sequencer, uint64_t time)
{
	struct window_clock *clock = &sequencer->windows;

	if (LIKELY(!clock->length) || !time_is_real(time))
		return true;
	if (clock->start && window_is_over_at(clock, time) &&
	    (sequencer->window_has_contents || sequencer->changes.threads.ready.count))
		return false;
	clock->start = MAX(clock->start, window_start_at(clock, time));
	return true;
}

static bool must_await(const struct sequencer *sequencer, const struct change *change)
{
	return sequencer->awaits_jitdumps && change->kind == CHANGE_MMAP &&
	       jitdump_is_path((const char *)change->mmap.path.data);
}

// While there is room, samples wait for the end of their window, so that runtimes have time to
// write their dumps, and those are seldom indexed again.
static uint64_t lowered_for_jitdumps(const struct sequencer *sequencer, uint64_t limit)
{
	if (!sequencer->changes.mapper.jitdumps.files.count || !time_is_real(limit))
		return limit;

	const uint64_t start = window_start_at(&sequencer->windows, limit);
	return start ? start - 1 : limit;
}

static struct error *collect_at_end_of_window(struct sequencer *sequencer)
{
	const struct window_clock *clock = &sequencer->windows;
	const struct moment end = { clock->start + clock->length, 0 };

	if (end.time < MAX(sequencer->collected_at, clock->origin) + COLLECTION_INTERVAL)
		return NULL;
	if (moment_precedes(sequencer->now, end))
		sequencer->now = end;
	return collect(sequencer);
}

struct error *sequencer_advance(struct sequencer *sequencer, uint64_t limit, bool *ends_window)
{
	struct jitdump_set *jitdumps = &sequencer->changes.mapper.jitdumps;
	const bool can_wait =
		jitdumps->follows && backlog_spare(&sequencer->backlog) >= RESIDENT_BUDGET / 2;
	bool should_follow = jitdumps->follows;

	for (*ends_window = false; !sequencer->is_awaiting;) {
		const struct timed_item *change = time_queue_first(&sequencer->changes.queue);
		const struct timed_item *chunk = time_queue_first(&sequencer->backlog.queue);
		const struct timed_item *next =
			change && (!chunk || timed_item_precedes(change, chunk)) ? change : chunk;
		const bool is_due =
			next &&
			next->time <= (can_wait ? lowered_for_jitdumps(sequencer, limit) : limit);

		*ends_window = !enter_window(sequencer, is_due ? next->time : limit);
		if (*ends_window)
			return collect_at_end_of_window(sequencer);
		if (!is_due)
			break;
		if (should_follow)
			TRY(jitdump_set_follow(jitdumps, sequencer->target));
		should_follow = false;
		if (next == chunk)
			TRY(step_first_chunk(sequencer, limit));
		else if (must_await(sequencer, change->item))
			sequencer->is_awaiting = true;
		else
			TRY(apply_first_change(sequencer, change->item));
	}
	return NULL;
}

struct error *sequencer_finish(struct sequencer *sequencer)
{
	struct changes *changes = &sequencer->changes;

	changes->counts->open_waits = thread_tracker_finish(&changes->threads);
	TRY(sum_ready_notes(sequencer));
	TRY(dispatcher_finish_joins(&sequencer->target->dispatcher));
	return dispatcher_dismiss_workers(&sequencer->target->dispatcher);
}

struct error *sequencer_close_window(struct sequencer *sequencer, struct tally_list *ret)
{
	struct changes *changes = &sequencer->changes;

	thread_tracker_count_sleepers(&changes->threads);
	TRY(sum_ready_notes(sequencer));
	TRY(dispatcher_finish_joins(&sequencer->target->dispatcher));
	changes->counts->deferred_without_chain = changes->threads.chains_never_came;
	changes->counts->lost_waits = changes->threads.lost_waits;
	changes->threads.chains_never_came = changes->threads.lost_waits = 0;
	sequencer->window_has_contents = false;
	return dispatcher_take_tallies(&sequencer->target->dispatcher, ret);
}
