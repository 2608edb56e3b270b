#include "scanning/change.h"

#include "base/memory.h"

enum change_kind change_kind_of(uint32_t record_type)
{
	static const enum change_kind kinds[] = {
		[RECORD_MMAP] = CHANGE_MMAP,
		[RECORD_MMAP2] = CHANGE_MMAP,
		[RECORD_KSYMBOL] = CHANGE_KSYMBOL,
		[RECORD_COMM] = CHANGE_COMM,
		[RECORD_FORK] = CHANGE_FORK,
		[RECORD_EXIT] = CHANGE_EXIT,
		[RECORD_SWITCH] = CHANGE_SWITCH,
		[RECORD_SWITCH_CPU_WIDE] = CHANGE_SWITCH,
		[RECORD_CALLCHAIN_DEFERRED] = CHANGE_DEFERRED_CHAIN,
		[RECORD_LOST] = CHANGE_LOST,
		[RECORD_LOST_SAMPLES] = CHANGE_LOST_SAMPLES,
	};

	return record_type < COUNT_OF(kinds) ? kinds[record_type] : CHANGE_NONE;
}

// Returns the span within `change` that borrows from the record, if there is one.
static struct span *parse_body(const struct record *record, struct cursor *in,
			       struct change *change)
{
	switch (change->kind) {
	case CHANGE_MMAP:
		change->mmap = mmap_record_parse(record, in);
		return &change->mmap.path;
	case CHANGE_KSYMBOL:
		change->ksymbol = ksymbol_record_parse(in);
		return &change->ksymbol.name;
	case CHANGE_COMM:
		change->comm = comm_record_parse(in);
		return &change->comm.name;
	case CHANGE_FORK:
	case CHANGE_EXIT:
		change->fork = fork_record_parse(in);
		return NULL;
	case CHANGE_DEFERRED_CHAIN:
		change->deferred.cookie = cursor_u64(in);
		change->deferred.chain = cursor_array(in, cursor_u64(in), sizeof(uint64_t));
		return &change->deferred.chain;
	case CHANGE_LOST:
	case CHANGE_LOST_SAMPLES:
		cursor_skip(in, change->kind == CHANGE_LOST ? sizeof(uint64_t) : 0); // event id
		change->lost.count = cursor_u64(in);
		return NULL;
	default:
		return NULL;
	}
}

struct error *change_from_record(const struct sum_context *context, const struct record *record,
				 uint64_t place, struct scan_counts *counts, struct change **ret)
{
	struct change change = { change_kind_of(record->type), .misc = record->misc };
	struct trailer trailer;

	if (!change.kind)
		return NULL;

	bool has_trailer = trailer_parse(context->recording, record, &trailer);
	struct cursor in = cursor_over(trailer.body, context->recording->big_endian);
	struct span *borrowed = parse_body(record, &in, &change);
	if (!has_trailer || in.overrun) {
		record_count_add(&counts->damaged, record);
		return NULL;
	}
	change.pid = trailer.pid;
	change.tid = trailer.tid;
	change.cpu = trailer.cpu;
	change.moment = (struct moment){ order_time(context, trailer.time), place };
	if (change.kind == CHANGE_LOST_SAMPLES)
		change.lost.has_time = trailer.time;

	const size_t size = borrowed ? borrowed->size : 0;
	struct change *copy = memory_new_raw(1, sizeof(*copy) + size + 1);
	if (!copy)
		return error_no_memory();

	uint8_t *text = (uint8_t *)(copy + 1);
	if (size)
		memcpy(text, borrowed->data, size);
	text[size] = '\0';
	if (borrowed)
		borrowed->data = text;
	*copy = change;
	*ret = copy;
	return NULL;
}

static void note_counters(const struct recording *recording, const struct record *record,
			  const struct sample *sample, struct sample_note *note,
			  struct scan_counts *counts)
{
	for (size_t i = 0; i < sample_counter_count(sample); i++) {
		struct counter counter = sample_counter(sample, i);
		const struct event *event = recording->events.count == 1
						    ? sample->event
						    : recording_event_by_id(recording, counter.id);
		if (event)
			note->counters[note->counter_count++] =
				(struct counter_share){ counter.id, counter.value, event->index };
		else
			record_count_add(&counts->without_event, record);
	}
}

struct error *change_from_sample(const struct sum_context *context, struct chunk *chunk, size_t at,
				 const struct record *record, struct scan_counts *counts,
				 struct change **ret)
{
	const struct event *event = sample_event(context->recording, record->body);
	struct sample sample;
	uint64_t cookie = 0;
	int64_t next_tid = 0;

	if (!event || !event_needs_notes(context, event) ||
	    sample_parse(event, record, chunk->big_endian, &sample) == SAMPLE_USELESS)
		return NULL;

	const struct event_info *info = &context->catalog.events[event->index];
	const bool is_deferred = sample_is_deferred(&sample, &cookie);
	const bool marks_switch = info->marks_switch && !context->catalog.has_blocked_time;
	if (!is_deferred && !marks_switch && !sample.counters.size)
		return NULL;

	AUTO(free) struct change *change = memory_new_raw(1, sizeof(*change));
	AUTO(free) struct sample_note *note = sample_note_new(sample_counter_count(&sample));
	if (!change || !note ||
	    !ARRAY_PUSH(&chunk->notes, (struct chunk_note){ (uint32_t)at, note }))
		return error_no_memory();

	note->pid = sample.pid;
	note->tid = sample.tid;
	note->cpu = sample.cpu;
	note->moment = (struct moment){ order_time(context, sample.time), chunk->place + at };
	note->is_deferred = is_deferred;
	note->cookie = cookie;
	note->marks_switch = marks_switch;
	note->names_next_task = info->next_pid && field_read_number(info->next_pid, sample.raw,
								    sample.big_endian, &next_tid);
	note->next_tid = (uint32_t)next_tid;
	note->waits = 1;
	note_counters(context->recording, record, &sample, note, counts);
	*change = (struct change){ CHANGE_SAMPLE, .moment = note->moment };
	change->note = TAKE(note);
	*ret = TAKE(change);
	return NULL;
}
