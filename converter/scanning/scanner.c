#include "scanning/scanner.h"

#include "base/memory.h"
#include "perfdata/features.h"

enum {
	// They are parsed together, so this bounds the memory for each CPU's records.
	MAX_CHANGES_PER_CHUNK = 2048,
	// While fewer than this are queued, one more is parsed at once, when it is still in the
	// cache.
	FEW_CHANGES = 1 << 14,
	// See struct batch_mark. A chunk's worth of changes fills one too, since a task is
	// forgotten if no worker has asked for it in a few of those.
	LEAST_BATCH_SIZE = 1 << 20,
};

// How long a live stream may keep a finished window waiting for its next round.
static const int64_t PATIENCE = NANOSECONDS_PER_SECOND;

struct error *scanner_open(struct scanner *scanner, const char *path,
			   const struct scan_options *options, struct warnings *warnings,
			   struct scan_progress *progress)
{
	struct reader *reader = &scanner->reader;
	struct sequencer *sequencer = &scanner->sequencer;

	*scanner = (struct scanner){
		.target = { options, path, &reader->recording, &scanner->timeline,
			    .warnings = warnings },
		.progress = progress,
	};
	timeline_init(&scanner->timeline);
	target_init(&scanner->target);
	lookahead_init(&scanner->lookahead, options->pool);
	sequencer_init(sequencer, &scanner->target, reader, &scanner->counts);
	TRY(reader_open(reader, path, warnings));

	// A stream may come from a running perf.
	struct feed *feed = reader_feed(reader);
	sequencer->awaits_jitdumps = feed && !options->window_length;
	sequencer->changes.mapper.jitdumps.follows = feed && options->window_length;
	if (feed)
		feed_announce(feed, options->open_pipe);
	if (progress)
		progress->total = reader->input.size;
	return NULL;
}

void scanner_close(struct scanner *scanner)
{
	target_release(&scanner->target); // first, since it stops the workers
	sequencer_release(&scanner->sequencer);
	throttles_release(&scanner->throttles);
	interner_release(&scanner->cgroups.table);
	timeline_release(&scanner->timeline);
	lookahead_stop(&scanner->lookahead);
	reader_close(&scanner->reader);
}

static void ask_to_advance(struct scanner *scanner, uint64_t time)
{
	scanner->should_advance = true;
	scanner->safe_time = time;
}

static struct error *close_chunk(struct scanner *scanner)
{
	struct sequencer *sequencer = &scanner->sequencer;
	struct waiting_chunk *filling = sequencer->filling;

	if (!filling)
		return NULL;
	if (filling->sample_count && !scanner->sequencer.windows.start &&
	    time_is_real(filling->times.first))
		scanner->counted_from =
			MIN(scanner->counted_from ?: UINT64_MAX, filling->times.first);
	filling->chunk.untimed_time = scanner->latest_time;
	if (scanner->chunk_has_untimed)
		filling->times.last = scanner->latest_time;
	scanner->chunk_has_untimed = false;
	if (!scanner->latest_time) // without times, the order of the file is all that there is
		ask_to_advance(scanner, 0);
	TRY(backlog_add(&sequencer->backlog, &sequencer->filling));
	return dispatcher_catch_up(&scanner->target.dispatcher, backlog_spare(&sequencer->backlog));
}

static struct error *open_chunk(struct scanner *scanner, const struct record *record)
{
	TRY(close_chunk(scanner));

	struct waiting_chunk *filling = memory_new(1, sizeof(*filling));
	if (!filling)
		return error_no_memory();

	filling->position = scanner->position;
	filling->chunk = (struct chunk){
		.bytes = record_bytes(record),
		.block = record->block,
		.part = record->part,
		.offset = record->offset,
		.was_compressed = record->was_compressed,
		.big_endian = scanner->reader.recording.big_endian,
		.place = scanner->next_place,
	};
	chunk_hold(&filling->chunk);
	scanner->sequencer.filling = filling;
	reader_evict_behind(&scanner->reader);
	lookahead_advance(&scanner->lookahead, &scanner->reader);
	if (scanner->progress)
		scanner->progress->done = reader_position(&scanner->reader);
	return NULL;
}

// A chunk takes any record that follows it directly.
static inline bool extend_chunk(struct waiting_chunk *filling, const struct record *record)
{
	const struct span bytes = record_bytes(record);

	if (!filling || filling->chunk.block != record->block ||
	    filling->chunk.bytes.data + filling->chunk.bytes.size != bytes.data ||
	    filling->chunk.bytes.size + bytes.size > BLOCK_SIZE ||
	    filling->change_count == MAX_CHANGES_PER_CHUNK)
		return false;
	filling->chunk.bytes.size += bytes.size;
	return true;
}

static inline struct error *add_to_chunk(struct scanner *scanner, const struct record *record)
{
	return LIKELY(extend_chunk(scanner->sequencer.filling, record))
		       ? NULL
		       : open_chunk(scanner, record);
}

// For the record that has just been added to the chunk.
static struct error *hold_change(struct scanner *scanner, const struct record *record,
				 uint64_t time)
{
	struct waiting_chunk *filling = scanner->sequencer.filling;
	struct changes *changes = &scanner->sequencer.changes;
	struct held_changes *held = &filling->changes;
	const size_t end = filling->chunk.bytes.size;

	if (held->start == held->end)
		*held = (struct held_changes){ .start = (uint32_t)(end - record_bytes(record).size),
					       .place = scanner->next_place,
					       .earliest = time };
	held->end = (uint32_t)end;
	held->earliest = MIN(held->earliest, time);
	filling->change_count++;
	return changes->queue.count < FEW_CHANGES ? changes_take_from(changes, filling) : NULL;
}

static inline void note_time(struct scanner *scanner, uint64_t time)
{
	scanner->latest_time = MAX(scanner->latest_time, time);
	if (LIKELY(time < TIME_FIRST_DUMMY))
		scanner->latest_real_time = MAX(scanner->latest_real_time, time);
}

// A stream that some other tool has sorted and left without rounds must not wait for one for ever.
static void watch_for_sorted_stream(struct scanner *scanner, uint64_t time)
{
	struct feed *feed = reader_feed(&scanner->reader);

	scanner->has_seen_disorder |= time < scanner->latest_real_time;
	if (feed && feed->patience == WAIT_FOR_EVER &&
	    window_is_over_at(&scanner->sequencer.windows, time))
		feed->patience = PATIENCE;
}

// For the time of something that will be in a profile.
static inline void offer_origin(struct window_clock *clock, uint64_t time)
{
	if (!clock->start && time_is_real(time))
		clock->origin = MIN(clock->origin ?: time, time);
}

static struct error *watch_for_losses(struct scanner *scanner, uint32_t cpu, uint64_t time,
				      bool is_loss)
{
	struct blind_spots *spots = &scanner->sequencer.changes.threads.blind_spots;

	return blind_spots_see(spots, cpu, time, is_loss) ? NULL : error_no_memory();
}

static struct error *watch_sample(struct scanner *scanner, const struct event *event,
				  const struct record *record, uint64_t time)
{
	struct sample sample;

	sample_parse(event, record, scanner->reader.recording.big_endian, &sample);
	return watch_for_losses(scanner, sample.cpu, time, false);
}

static inline struct error *take_sample(struct scanner *scanner, const struct record *record)
{
	const struct sum_context *context = &scanner->target.context;
	struct sequencer *sequencer = &scanner->sequencer;

	if (UNLIKELY(!scanner->target.has_fresh_catalog))
		TRY(target_update_catalog(&scanner->target));

	const struct event *event = sample_event(context->recording, record->body);
	if (UNLIKELY(!event)) {
		record_count_add(&scanner->counts.without_event, record);
		return close_chunk(scanner); // an event described later must not claim it
	}
	TRY(add_to_chunk(scanner, record));

	struct waiting_chunk *filling = sequencer->filling;
	const uint64_t time =
		order_time(context, sample_time(event, record->body, filling->chunk.big_endian));
	if (UNLIKELY(event_needs_notes(context, event)))
		TRY(hold_change(scanner, record, time));
	if (UNLIKELY(context->catalog.switches != SWITCHES_NONE))
		TRY(watch_sample(scanner, event, record, time));
	scanner->next_place = filling->chunk.place + filling->chunk.bytes.size;
	scanner->batch_size += record->body.size;
	scanner->counts.folded_ticks =
		saturating_add(scanner->counts.folded_ticks,
			       sample_folded_ticks(event, record->body, filling->chunk.big_endian));
	note_time(scanner, time);
	waiting_chunk_add_sample(filling, time ?: scanner->latest_time);
	scanner->chunk_has_untimed |= !time;
	if (UNLIKELY(time < sequencer_late_before(sequencer)) && time)
		scanner->counts.late_samples++;
	if (LIKELY(!sequencer->windows.length))
		return NULL;

	offer_origin(&sequencer->windows, time);
	if (!scanner->has_seen_round)
		watch_for_sorted_stream(scanner, time);
	return context->trusts_times
		       ? NULL
		       : error_new(
				 "its records have no times, which --every needs: record with -T");
}

static struct error *take_change(struct scanner *scanner, const struct record *record,
				 enum change_kind kind)
{
	struct trailer trailer;

	if (kind == CHANGE_SWITCH)
		TRY(target_note_switch(&scanner->target));
	trailer_parse(&scanner->reader.recording, record,
		      &trailer); // parsing will count any damage

	const struct sum_context *context = &scanner->target.context;
	const uint64_t time = order_time(context, trailer.time);
	// Samples without a time count as being at the latest one, and must not see this.
	if (scanner->chunk_has_untimed && time && kind <= CHANGE_LAST_OF_VIEWS)
		TRY(close_chunk(scanner));
	if (time && time < scanner->sequencer.released.time && kind <= CHANGE_LAST_OF_VIEWS)
		scanner->counts.late_changes++;
	scanner->batch_size += LEAST_BATCH_SIZE / MAX_CHANGES_PER_CHUNK;
	TRY(add_to_chunk(scanner, record));
	TRY(hold_change(scanner, record, time));
	note_time(scanner, time);
	if (context->catalog.switches != SWITCHES_NONE)
		TRY(watch_for_losses(scanner, trailer.cpu, time, kind == CHANGE_LOST));
	if (kind == CHANGE_SWITCH && context->catalog.switches == SWITCHES_FROM_RECORDS)
		offer_origin(&scanner->sequencer.windows, time);
	return NULL;
}

static void name_cgroup(struct scanner *scanner, const struct record *record)
{
	struct cursor in = cursor_over(record->body, scanner->reader.recording.big_endian);
	uint64_t id = cursor_u64(&in);
	const char *path = cursor_string(&in);

	if (in.overrun)
		record_count_add(&scanner->counts.damaged, record);
	if (in.overrun || !(scanner->target.context.labels >> LABEL_CGROUP & 1))
		return;

	const char **known = INTERNER_ADD(&scanner->cgroups, id, NULL);
	if (known && !*known)
		*known = arena_strdup(&scanner->target.arena, path);
}

// FINISHED_ROUND says nothing about the other files of a directory. Nor does it about a ring buffer
// of --overwrite, which perf copies only when it is told to.
static bool has_usable_rounds(const struct reader *reader)
{
	for (size_t i = 0; i < reader->recording.events.count; i++) {
		if (reader->recording.events.items[i]->attr.is_overwritten)
			return false;
	}
	return reader->input.parts.count == 1;
}

// The end of the last window that is over by `time`, if that is the open one or later; else 0.
static uint64_t end_of_due_window(const struct scanner *scanner, uint64_t time)
{
	const struct window_clock *clock = &scanner->sequencer.windows;

	time = MIN(time, scanner->latest_real_time);
	return window_is_over_at(clock, time) ? window_start_at(clock, time) : 0;
}

// At the end of a round. A window must not wait for a batch to fill, so there all that is due goes.
static struct error *release_batch(struct scanner *scanner)
{
	struct sequencer *sequencer = &scanner->sequencer;

	if (sequencer->windows.length) {
		sequencer->released.time = MIN(scanner->round_limit, scanner->latest_real_time);
		return NULL;
	}
	sequencer->released = scanner->batch;
	if (scanner->batch_size < LEAST_BATCH_SIZE)
		return NULL;
	scanner->batch = (struct batch_mark){ scanner->position, scanner->latest_real_time };
	scanner->batch_size = 0;
	return close_chunk(scanner);
}

// Each ring buffer is copied once a round, so a record may be older than others of its own round
// and of the one before, but no older (see the comment on perf_event__process_finished_round() in
// tools/perf/util/session.c).
static struct error *finish_round(struct scanner *scanner)
{
	struct feed *feed = reader_feed(&scanner->reader);

	scanner->has_seen_round = true;
	if (!has_usable_rounds(&scanner->reader))
		return NULL;
	TRY(release_batch(scanner));
	ask_to_advance(scanner, scanner->round_limit);
	scanner->round_limit = scanner->latest_time;
	if (feed && scanner->sequencer.windows.length)
		feed->patience = PATIENCE;
	return NULL;
}

// perf has gone quiet since its last round, and the next may be minutes away. Only a record from
// the instant in which it copied the buffers can still be missing, so the windows that ended before
// are closed now.
static void stop_waiting_for_round(struct scanner *scanner)
{
	const bool is_sorted = !scanner->has_seen_round && !scanner->has_seen_disorder;
	const uint64_t window_end =
		end_of_due_window(scanner, is_sorted ? scanner->latest_time : scanner->round_limit);

	reader_feed(&scanner->reader)->patience = WAIT_FOR_EVER;
	if (window_end)
		ask_to_advance(scanner, window_end);
}

static void skip_unknown(struct scanner *scanner, const struct record *record)
{
	if (!record_type_is_impossible(record->type))
		record_count_add(&scanner->counts.unknown, record);
	else if (record->body.size % sizeof(uint64_t)) // its size is no better
		reader_end_at(&scanner->reader, record, "a record's header makes no sense");
	else
		record_count_add(&scanner->counts.impossible, record);
}

// The rest of perf's own records may hold any bytes.
static void check_size(struct scanner *scanner, const struct record *record)
{
	if ((record->type < RECORD_FIRST_FROM_PERF || record->type == RECORD_FINISHED_ROUND) &&
	    record_hides_samples(record->body, scanner->reader.recording.big_endian))
		record_count_add(&scanner->counts.oversized, record);
}

static struct error *take_other(struct scanner *scanner, const struct record *record)
{
	const enum change_kind kind = change_kind_of(record->type);
	struct target *target = &scanner->target;

	reader_evict_behind(&scanner->reader);
	check_size(scanner, record);
	if (kind == CHANGE_MMAP && !target->finder)
		target_peek_at_mapping(target, record);
	if (record->type < RECORD_FIRST_FROM_PERF && record_type_is_known(record->type))
		TRY(target_update_basics(target));
	if (kind)
		return take_change(scanner, record, kind);

	if (record->type != RECORD_TRACING_DATA)
		extend_chunk(scanner->sequencer.filling, record);
	if (!record_type_is_known(record->type))
		skip_unknown(scanner, record);
	else if (record->type == RECORD_CGROUP)
		name_cgroup(scanner, record);
	else if (record->type == RECORD_FINISHED_ROUND)
		return finish_round(scanner);
	else if (record->type == RECORD_THROTTLE || record->type == RECORD_UNTHROTTLE)
		throttles_see(&scanner->throttles, &scanner->reader.recording, record,
			      &scanner->counts);
	else if (record->type == RECORD_BUILD_ID)
		return target_take_build_id(target, record, &scanner->counts.damaged);
	else if (metadata_is_record(record->type))
		return target_take_metadata(target, record, &scanner->counts.damaged);
	return NULL;
}

// Reads until there is something to play, and leaves nothing that is due out of the sequencer's
// sight. The chunk that is being filled can stay open unless a window is to be closed.
static struct error *read_records(struct scanner *scanner)
{
	struct sequencer *sequencer = &scanner->sequencer;
	struct record record;

	while (!scanner->should_advance) {
		TRY(reader_next(&scanner->reader, &record));
		if (LIKELY(record.body.data)) {
			TRY(record.type == RECORD_SAMPLE ? take_sample(scanner, &record)
							 : take_other(scanner, &record));
			scanner->position += record_bytes(&record).size;
		} else if (!reader_is_at_end(&scanner->reader)) {
			stop_waiting_for_round(scanner);
		} else {
			TRY(close_chunk(scanner));
			sequencer->awaits_jitdumps = sequencer->is_awaiting = false;
			ask_to_advance(scanner, UINT64_MAX);
		}
	}
	if (end_of_due_window(scanner, scanner->safe_time))
		TRY(close_chunk(scanner));
	else if (sequencer->filling && !sequencer->is_awaiting)
		TRY(changes_take_from(&sequencer->changes, sequencer->filling));
	return NULL;
}

static struct error *finish_input(struct scanner *scanner)
{
	struct reader *reader = &scanner->reader;

	TRY(sequencer_finish(&scanner->sequencer));
	lookahead_stop(&scanner->lookahead);
	reader_finish(reader);
	scanner->counts.lost_by_hardware = saturating_add(
		scanner->counts.lost_by_hardware, reader->recording.simpleperf.lost_samples);
	if (scanner->progress)
		scanner->progress->done = MAX(reader_position(reader), reader->input.size);
	return NULL;
}

struct error *scanner_next_window(struct scanner *scanner, struct scanned_window *ret)
{
	struct sequencer *sequencer = &scanner->sequencer;
	const struct window_clock *clock = &sequencer->windows;
	bool ends_window = false;

	*ret = (struct scanned_window){ 0 };
	while (!ends_window && !ret->is_last) {
		if (!scanner->should_advance)
			TRY(read_records(scanner));
		TRY(sequencer_advance(sequencer, scanner->safe_time, &ends_window));
		scanner->should_advance = ends_window;
		ret->is_last = !ends_window && scanner->safe_time == UINT64_MAX;
	}
	if (ret->is_last)
		TRY(finish_input(scanner));
	TRY(sequencer_close_window(sequencer, &ret->tallies));

	throttles_take(&scanner->throttles, &scanner->target.context.catalog, &scanner->counts);
	// The first window may have opened before any chunk was closed.
	scanner->counted_from = scanner->counted_from ?: clock->origin;
	if (scanner->counted_from) {
		scanner->counts.duration = scanner->latest_real_time - scanner->counted_from;
		scanner->counted_from = scanner->latest_real_time;
	}
	ret->counts = scanner->counts;
	ret->counts.hardware_trace_size = scanner->reader.hardware_trace_size;
	scanner->counts = (struct scan_counts){ 0 };
	scanner->reader.hardware_trace_size = 0;
	ret->origin = clock->start ? clock->origin : 0;
	ret->start = clock->start;
	if (window_is_over_at(clock, scanner->latest_real_time))
		ret->end = clock->start + clock->length;
	return input_check_unchanged(&scanner->reader.input);
}

struct error *scanner_end_window(struct scanner *scanner)
{
	const struct feed *feed = reader_feed(&scanner->reader);
	const bool is_live = feed && feed->is_pipe;

	jitdump_set_sweep(&scanner->sequencer.changes.mapper.jitdumps);
	TRY(target_end_window(&scanner->target, is_live));
	if (is_live) { // or one busy window would set the size of the process for ever
		block_pool_shrink(&scanner->reader.blocks);
		memory_give_back();
	}
	return NULL;
}
