#include "convert/scanner.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "convert/changes.h"
#include "perfdata/features.h"
#include "symbolize/jitdump.h"

struct scanner {
	struct conversion *conversion;
	struct conversion_progress *progress;
	struct setup setup;
	struct changes changes;
	struct chunk *chunk; // the one being filled, or NULL
	bool chunk_has_untimed;

	uint64_t next_place;  // just past the last sample
	uint64_t latest_time; // of all records so far
	uint64_t round_limit; // everything up to this time will have come when this round ends
	bool has_seen_timed;
	bool awaits_end; // nothing more is applied or handed over until the input has ended
};

static struct error *advance(struct scanner *scanner, uint64_t time)
{
	struct dispatcher *dispatcher = scanner->setup.dispatcher;

	if (scanner->awaits_end)
		return NULL;
	TRY(changes_advance(&scanner->changes, time));
	if (!time_queue_peek(&dispatcher->waiting, time))
		return NULL;
	TRY(setup_workers(&scanner->setup));
	return dispatcher_advance(dispatcher, time);
}

static struct error *close_chunk(struct scanner *scanner)
{
	struct chunk *chunk = scanner->chunk;

	if (!chunk)
		return NULL;
	chunk->untimed_time = scanner->latest_time;
	if (scanner->chunk_has_untimed)
		chunk->latest_time = scanner->latest_time;
	scanner->chunk_has_untimed = false;
	TRY(dispatcher_add(scanner->setup.dispatcher, &scanner->chunk));
	return scanner->has_seen_timed ? NULL : advance(scanner, scanner->latest_time);
}

static struct error *open_chunk(struct scanner *scanner, const struct record *record)
{
	TRY(close_chunk(scanner));
	scanner->chunk = memory_new(1, sizeof(*scanner->chunk));
	if (!scanner->chunk)
		return error_no_memory();

	block_hold(record->block);
	*scanner->chunk = (struct chunk){
		.bytes = { record_bytes(record).data, 0 },
		.block = record->block,
		.place = scanner->next_place,
		.part = record->part,
		.offset = record->offset,
		.was_compressed = record->was_compressed,
	};
	reader_evict_behind(&scanner->conversion->reader);
	if (scanner->progress)
		scanner->progress->done = reader_position(&scanner->conversion->reader);
	return NULL;
}

// A chunk takes any record that follows it directly; workers pass over all but the samples.
static inline bool extend_chunk(struct scanner *scanner, const struct record *record)
{
	struct chunk *chunk = scanner->chunk;
	struct span bytes = record_bytes(record);

	if (!chunk || chunk->block != record->block ||
	    chunk->bytes.data + chunk->bytes.size != bytes.data ||
	    chunk->bytes.size + bytes.size > BLOCK_SIZE)
		return false;
	chunk->bytes.size += bytes.size;
	return true;
}

// Takes the change.
static struct error *schedule(struct scanner *scanner, struct change *change)
{
	change->place = scanner->next_place;
	if (change->when.time) {
		scanner->has_seen_timed = true;
		scanner->latest_time = MAX(scanner->latest_time, change->when.time);
		return changes_enqueue(&scanner->changes, change);
	}

	if (scanner->awaits_end)
		return changes_enqueue(&scanner->changes, change);

	AUTO(free) struct change *at_once = change;
	return changes_apply(&scanner->changes, at_once);
}

static void note_counters(struct conversion *conversion, const struct record *record,
			  const struct sample *sample, struct sample_note *note)
{
	const struct recording *recording = conversion_recording(conversion);

	for (size_t i = 0; i < sample_counter_count(sample); i++) {
		struct counter counter = sample_counter(sample, i);
		const struct event *event = recording->events.count == 1
						    ? sample->event
						    : recording_event_by_id(recording, counter.id);
		if (event)
			note->counters[note->counter_count++] =
				(struct counter_share){ counter.id, counter.value, event->index };
		else
			record_count_add(&conversion->counts.without_event, record);
	}
}

static struct error *note_sample(struct scanner *scanner, const struct record *record,
				 const struct event *event)
{
	struct conversion *conversion = scanner->conversion;
	const struct event_info *info = &conversion->catalog.events[event->index];
	struct chunk *chunk = scanner->chunk;
	struct sample sample;
	uint64_t cookie = 0;
	int64_t next_tid = 0;

	if (sample_parse(event, record, conversion_recording(conversion)->big_endian, &sample) ==
	    SAMPLE_USELESS)
		return NULL;

	bool is_deferred = sample_is_deferred(&sample, &cookie);
	bool marks_switch = info->marks_switch && !conversion->catalog.has_blocked_time;
	if (!is_deferred && !marks_switch && !sample.counters.size)
		return NULL;

	AUTO(free) struct change *change = memory_new(1, sizeof(*change));
	AUTO(free)
	struct sample_note *note = memory_new(
		1, sizeof(*note) + sample_counter_count(&sample) * sizeof(struct counter_share));
	uint32_t offset = (uint32_t)(record_bytes(record).data - chunk->bytes.data);
	if (!change || !note || !ARRAY_PUSH(&chunk->notes, (struct chunk_note){ offset, note }))
		return error_no_memory();

	note->tid = sample.tid;
	note->is_deferred = is_deferred;
	note->cookie = cookie;
	note->marks_switch = marks_switch;
	note->names_next_task = info->next_pid && field_read_number(info->next_pid, sample.raw,
								    sample.big_endian, &next_tid);
	note->next_tid = (uint32_t)next_tid;
	note_counters(conversion, record, &sample, note);
	change->kind = CHANGE_SAMPLE;
	change->when = (struct departure){ sample.pid, sample.tid, sample.cpu,
					   conversion_order_time(conversion, sample.time) };
	change->note = TAKE(note);
	return schedule(scanner, TAKE(change));
}

static inline struct error *take_sample(struct scanner *scanner, const struct record *record)
{
	struct conversion *conversion = scanner->conversion;
	const struct recording *recording = conversion_recording(conversion);

	if (UNLIKELY(!scanner->setup.has_fresh_catalog))
		TRY(setup_catalog(&scanner->setup));

	const struct event *event = sample_event(recording, record->body);
	if (UNLIKELY(!event)) {
		record_count_add(&conversion->counts.without_event, record);
		return close_chunk(scanner); // an event described later must not claim it
	}
	if (UNLIKELY(!extend_chunk(scanner, record))) {
		TRY(open_chunk(scanner, record));
		extend_chunk(scanner, record);
	}
	scanner->next_place = scanner->chunk->place + scanner->chunk->bytes.size;

	uint64_t time = conversion_order_time(
		conversion, sample_time(event, record->body, recording->big_endian));
	if (LIKELY(time)) {
		scanner->has_seen_timed = true;
		scanner->latest_time = MAX(scanner->latest_time, time);
		scanner->chunk->latest_time = MAX(scanner->chunk->latest_time, time);
	} else {
		scanner->chunk_has_untimed = true;
	}
	if (UNLIKELY((event->attr.sample_type & SAMPLE_READ) || event->attr.defer_callchain ||
		     conversion->catalog.events[event->index].marks_switch))
		return note_sample(scanner, record, event);
	return NULL;
}

// perf's own totals at the end repeat the losses that LOST records have told of.
static void count_losses(struct conversion *conversion, const struct record *record)
{
	struct scan_counts *counts = &conversion->counts;
	struct trailer trailer;
	bool has_trailer = trailer_parse(conversion_recording(conversion), record, &trailer);
	struct cursor in =
		cursor_at(trailer.body, record->type == RECORD_LOST ? sizeof(uint64_t) : 0,
			  conversion_recording(conversion)->big_endian);
	uint64_t lost = cursor_u64(&in);
	uint64_t *total = record->type == RECORD_LOST ? &counts->lost_records
			  : trailer.time	      ? &counts->lost_by_hardware
						      : &counts->lost_summed;

	if (!has_trailer || in.overrun)
		record_count_add(&counts->damaged, record);
	else if (record->type == RECORD_LOST || !(record->misc & MISC_LOST_ON_PURPOSE))
		*total = saturating_add(*total, lost);
}

static void name_cgroup(struct conversion *conversion, const struct record *record)
{
	struct cursor in = cursor_over(record->body, conversion_recording(conversion)->big_endian);
	uint64_t id = cursor_u64(&in);
	const char *path = cursor_string(&in);

	if (in.overrun) {
		record_count_add(&conversion->counts.damaged, record);
		return;
	}

	const char **known =
		interned_value(interner_add(&conversion->cgroups, &id, sizeof(id), NULL));
	if (known && !*known)
		*known = arena_strdup(&conversion->arena, path);
}

static struct error *take_from_kernel(struct scanner *scanner, const struct record *record)
{
	struct conversion *conversion = scanner->conversion;
	struct recording *recording = &conversion->reader.recording;
	AUTO(free) struct change *change = NULL;

	TRY(setup_basics(&scanner->setup));
	if (record->type == RECORD_LOST || record->type == RECORD_LOST_SAMPLES)
		count_losses(conversion, record);
	if (record->type == RECORD_CGROUP)
		name_cgroup(conversion, record);
	TRY(change_read(conversion, record, &change));
	if (!change)
		return NULL;

	if (change->kind == CHANGE_SWITCH) {
		scanner->setup.has_fresh_catalog &=
			recording->has_switch_records ||
			conversion->catalog.switches == SWITCHES_FROM_RECORDS;
		recording->has_switch_records = true;
		TRY(setup_catalog(&scanner->setup));
	}
	if (scanner->chunk_has_untimed && change->when.time &&
	    change->kind <= CHANGE_LAST_OF_TIMELINE)
		TRY(close_chunk(scanner));
	// A stream may come from a running perf, and then the runtime has yet to write its dump.
	if (change->kind == CHANGE_MMAP && conversion->reader.input.stream &&
	    jitdump_is_path((const char *)change->mmap.path.data))
		scanner->awaits_end = true;
	return schedule(scanner, TAKE(change));
}

// Each ring buffer is copied once a round, so a record may be older than others of its own round
// and of the one before, but no older.
static struct error *finish_round(struct scanner *scanner)
{
	if (!reader_has_usable_rounds(&scanner->conversion->reader))
		return NULL;
	TRY(advance(scanner, scanner->round_limit));
	scanner->round_limit = scanner->latest_time;
	return NULL;
}

static void skip_unknown(struct conversion *conversion, const struct record *record)
{
	if (!record_type_is_impossible(record->type))
		record_count_add(&conversion->counts.unknown, record);
	else if (record->body.size % sizeof(uint64_t)) // its size is no better
		reader_end_at(&conversion->reader, record, "a record's header makes no sense");
	else
		record_count_add(&conversion->counts.impossible, record);
}

// The rest of perf's own records may hold any bytes.
static void check_size(struct conversion *conversion, const struct record *record)
{
	if ((record->type < RECORD_FIRST_FROM_PERF || record->type == RECORD_FINISHED_ROUND) &&
	    record_hides_samples(record->body, conversion_recording(conversion)->big_endian))
		record_count_add(&conversion->counts.oversized, record);
}

static struct error *take_other(struct scanner *scanner, const struct record *record)
{
	if (record->type != RECORD_TRACING_DATA)
		extend_chunk(scanner, record);
	reader_evict_behind(&scanner->conversion->reader);
	check_size(scanner->conversion, record);
	if (!record_type_is_known(record->type))
		skip_unknown(scanner->conversion, record);
	else if (record->type < RECORD_FIRST_FROM_PERF)
		return take_from_kernel(scanner, record);
	else if (record->type == RECORD_FINISHED_ROUND)
		return finish_round(scanner);
	else if (record->type == RECORD_BUILD_ID)
		return setup_take_build_id(&scanner->setup, record);
	else if (metadata_is_record(record->type))
		return setup_take_metadata(&scanner->setup, record);
	return NULL;
}

static struct error *scan(struct scanner *scanner)
{
	struct record record;

	for (;;) {
		TRY(reader_next(&scanner->conversion->reader, &record));
		if (!record.body.data)
			break;
		TRY(record.type == RECORD_SAMPLE ? take_sample(scanner, &record)
						 : take_other(scanner, &record));
	}
	TRY(close_chunk(scanner));
	scanner->awaits_end = false;
	return advance(scanner, UINT64_MAX);
}

struct error *scan_recording(struct conversion *conversion, struct dispatcher *dispatcher,
			     struct conversion_progress *progress)
{
	struct scanner scanner = {
		.conversion = conversion,
		.progress = progress,
		.setup = { .conversion = conversion, .dispatcher = dispatcher },
		.changes.setup = &scanner.setup,
	};

	if (progress)
		progress->total = conversion->reader.input.size;

	struct error *err = scan(&scanner);
	conversion->is_abandoned = err;
	changes_finish(&scanner.changes);
	chunk_free(scanner.chunk);
	if (err)
		return err;
	if (progress)
		progress->done =
			MAX(reader_position(&conversion->reader), conversion->reader.input.size);
	return dispatcher_drain(dispatcher);
}
