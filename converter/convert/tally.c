#include "convert/tally.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "convert/jit_frames.h"
#include "convert/preparation.h"

enum {
	DUMP_PREFETCHED = 2048
};

static void add_values(void *total_at, const void *addend_at, size_t size)
{
	struct tally_value *total = total_at;
	const struct tally_value *addend = addend_at;

	total->count += addend->count;
	total->period = saturating_add(total->period, addend->period);
	total->weight = saturating_add(total->weight, addend->weight);
	total->off_cpu = saturating_add(total->off_cpu, addend->off_cpu);
	for (size_t i = 0; i < (size - sizeof(*total)) / sizeof(*total->sums); i++)
		total->sums[i] = saturating_add_signed(total->sums[i], addend->sums[i]);
}

struct tally *tally_new(struct conversion *conversion)
{
	const struct selection *selection = conversion->converter->selection;
	struct tally *tally = memory_new(1, sizeof(*tally));
	if (!tally)
		return NULL;

	tally->conversion = conversion;
	tally->labeller.conversion = conversion;
	tally->stacks.value_size =
		sizeof(struct tally_value) + selection->sums.count * sizeof(int64_t);
	tally->key = memory_new_raw(1, sizeof(*tally->key) +
					       conversion->unwind.max_depth * sizeof(uint32_t));
	tally->feed = (struct interner_feed){ &tally->stacks, .combine = add_values };
	if (!unwinder_init(&tally->unwinder, &conversion->unwind) || !tally->key)
		tally_free(TAKE(tally));
	return tally;
}

void tally_finish(struct tally *tally)
{
	interner_release(&tally->jit_frames);
}

void tally_free(struct tally *tally)
{
	unwinder_release(&tally->unwinder);
	labeller_release(&tally->labeller);
	interner_feed_release(&tally->feed);
	interner_release(&tally->stacks);
	interner_release(&tally->jit_frames);
	rejects_release(&tally->rejects);
	free(tally->key);
	free(tally);
}

// NULL if the filters turn the sample away.
static const struct cached_task *admit(struct tally *tally, const struct sample *sample,
				       struct moment moment, uint64_t sequence)
{
	struct conversion *conversion = tally->conversion;
	struct cached_task *task = &tally->tasks[sample->tid % TASK_CACHE_SIZE];

	if (UNLIKELY(!task->is_valid || task->tid != sample->tid || task->pid != sample->pid ||
		     task->sequence != sequence || moment_precedes(moment, task->view.from) ||
		     !moment_precedes(moment, task->view.until))) {
		*task = (struct cached_task){
			true,
			sample->pid,
			sample->tid,
			sequence,
			.view = timeline_view(&conversion->timeline, sample->pid, sample->tid,
					      moment, sequence),
		};
		task->plain_context = labeller_task_context(&tally->labeller, &task->view,
							    sample->pid, sample->tid);
	}
	if (conversion->filter.is_active) {
		struct filter_subject subject = { sample->pid, sample->tid, sample->cpu,
						  sample->time, task->view.thread_name };
		if (!filter_accepts(&conversion->filter, &subject, &tally->rejects))
			return NULL;
	}
	interval_include_time(&tally->times, sample->time);
	return task;
}

// A zeroed value that will be added to the total of the key.
static struct tally_value *new_addend(struct tally *tally, uint32_t depth)
{
	size_t size = sizeof(*tally->key) + depth * sizeof(uint32_t);

	if (tally->key->context == NO_CONTEXT)
		return NULL;
	return interner_feed_add(&tally->feed, tally->key, size);
}

// Fills in the key but for its context and event, and returns the depth.
static uint32_t unwind(struct tally *tally, const struct sample *sample,
		       const struct task_view *view, const struct sample_note *note, uint64_t time)
{
	const struct conversion *conversion = tally->conversion;
	const uint32_t wanted_depth = conversion->converter->max_stack;
	struct tally_key *key = tally->key;
	uint32_t depth;
	enum unwind_end end = unwinder_run(&tally->unwinder, sample,
					   note ? note->deferred_chain : (struct span){ 0 }, view,
					   key->frames, &depth);

	if (wanted_depth && depth == wanted_depth) // nothing that was asked for is missing
		end = UNWIND_COMPLETE;
	if (atomic_load_explicit(&conversion->has_jit_code, memory_order_relaxed))
		jit_frames_rename(tally, view, sample->pid, time, key->frames, depth);
	key->end = (uint16_t)end;
	key->root = end != UNWIND_COMPLETE ? ROOT_TRUNCATED : ROOT_NONE;
	if (!depth && !key->root)
		key->root = conversion->unwind.omits_kernel && sample->mode == MODE_KERNEL
				    ? ROOT_KERNEL
				    : ROOT_NO_STACK;
	return depth;
}

static void add_sums(const struct tally *tally, const struct event_info *info,
		     const struct sample *sample, struct tally_value *value)
{
	for (size_t i = 0; i < tally->conversion->converter->selection->sums.count; i++) {
		int64_t number;
		const struct field *field = info->sum_fields[i];
		if (field && field_is_number(field) &&
		    field_read_number(field, sample->raw, sample->big_endian, &number))
			value->sums[i] = number;
	}
}

// Counts the stack in the key once for `event`, which in a group need not be the sample's own.
static void add_count(struct tally *tally, const struct sample *sample,
		      const struct cached_task *task, uint32_t depth, struct counter_share share,
		      uint64_t off_cpu)
{
	const struct event_info *info = &tally->conversion->catalog.events[share.event];
	const bool is_own = share.event == sample->event->index;

	if (!info->is_selected)
		return;
	tally->key->event = share.event;
	tally->key->context = labeller_sample_context(&tally->labeller, task->plain_context,
						      &task->view, sample, info, is_own);

	struct tally_value *value = new_addend(tally, depth);
	if (!value)
		return;
	value->count = 1;
	value->period = share.value;
	if (!is_own)
		return;
	value->weight = sample->weight;
	value->off_cpu = info->measure == MEASURE_BLOCKED_TIME ? share.value : off_cpu;
	add_sums(tally, info, sample, value);
}

static void add_sample(struct tally *tally, const struct chunk *chunk, const struct record *record,
		       const struct sample_note *note)
{
	const struct conversion *conversion = tally->conversion;
	const struct recording *recording = conversion_recording(conversion);
	const struct event *event = sample_event(recording, record->body);
	struct sample sample;

	if (!event || event->index >= conversion->catalog.event_count) // the scanner has counted it
		return;

	const struct event_info *info = &conversion->catalog.events[event->index];
	const size_t counter_count = note ? note->counter_count : 0;
	if (!info->is_selected && !counter_count)
		return;

	enum sample_state state = sample_parse(event, record, recording->big_endian, &sample);
	if (UNLIKELY(state != SAMPLE_WHOLE))
		record_count_add(&tally->damaged[state], record);
	if (state == SAMPLE_USELESS)
		return;
	if (info->measure == MEASURE_BLOCKED_TIME)
		sample_unwrap_off_cpu(&sample);

	const uint64_t time = conversion_order_time(conversion, sample.time) ?: chunk->untimed_time;
	const uint64_t place =
		chunk->place + (uint64_t)(record_bytes(record).data - chunk->bytes.data);
	const struct cached_task *task =
		admit(tally, &sample, (struct moment){ time, place }, chunk->sequence);
	if (!task)
		return;

	const uint32_t depth = unwind(tally, &sample, &task->view, note, time);
	const uint64_t off_cpu = note ? note->off_cpu : 0;
	if (!sample.counters.size)
		add_count(tally, &sample, task, depth,
			  (struct counter_share){ .event = event->index, .value = sample.period },
			  off_cpu);
	for (size_t i = 0; i < counter_count; i++) {
		if (note->counters[i].value)
			add_count(tally, &sample, task, depth, note->counters[i], off_cpu);
	}
}

static void announce_new_frames(struct tally *tally)
{
	const struct frame_list *frames = &tally->unwinder.frames.list;

	for (; tally->frames_announced < frames->count; tally->frames_announced++) {
		const struct mapping *mapping = frames->items[tally->frames_announced].mapping;
		if (mapping)
			preparation_begin(tally->conversion, mapping->object);
	}
}

// Unwinding a dump is a chain of cache misses, unless its top has been fetched in one go. The size
// of the dump that is valid comes last, next to the header of the record after.
static ALWAYS_INLINE void prefetch_next_dump(struct span rest, size_t record_size)
{
	if (record_size < DUMP_PREFETCHED / 4 && rest.size > DUMP_PREFETCHED)
		__builtin_prefetch(rest.data + DUMP_PREFETCHED);
	if (record_size < DUMP_PREFETCHED / 4 || rest.size < 2 * record_size)
		return;

	const uint8_t *next = rest.data + record_size;
	for (size_t at = CACHE_LINE_SIZE; at < MIN(record_size, DUMP_PREFETCHED);
	     at += CACHE_LINE_SIZE)
		__builtin_prefetch(next + at, 0, 2);
	__builtin_prefetch(next + record_size - 2 * sizeof(uint64_t));
	__builtin_prefetch(next + record_size);
}

void tally_add_chunk(struct tally *tally, const struct chunk *chunk)
{
	const bool big_endian = conversion_recording(tally->conversion)->big_endian;
	struct record record = { .part = chunk->part };
	size_t next_note = 0;

	for (size_t at = 0;
	     record_parse((struct span){ chunk->bytes.data + at, chunk->bytes.size - at },
			  big_endian, &record);
	     at += record_bytes(&record).size) {
		const struct chunk_note *entry =
			next_note < chunk->notes.count && chunk->notes.items[next_note].offset == at
				? &chunk->notes.items[next_note++]
				: NULL;

		prefetch_next_dump((struct span){ chunk->bytes.data + at, chunk->bytes.size - at },
				   record_bytes(&record).size);
		record.offset = chunk->offset + (chunk->was_compressed ? 0 : at);
		if (record.type == RECORD_SAMPLE && (!entry || entry->note))
			add_sample(tally, chunk, &record, entry ? entry->note : NULL);
	}
	interner_feed_flush(&tally->feed);
	announce_new_frames(tally);
}

void tally_add_absence(struct tally *tally, const struct departure *departure, uint64_t duration,
		       uint64_t sequence)
{
	const struct sample sample = { .pid = departure->pid,
				       .tid = departure->tid,
				       .cpu = departure->cpu,
				       .time = departure->time };
	const struct cached_task *task =
		admit(tally, &sample, (struct moment){ departure->time, UINT64_MAX }, sequence);
	if (!task)
		return;

	*tally->key = (struct tally_key){
		.context = labeller_sample_context(&tally->labeller, task->plain_context,
						   &task->view, &sample, NULL, false),
		.event = NO_EVENT,
		.root = ROOT_NO_STACK,
	};

	struct tally_value *value = new_addend(tally, 0);
	if (value)
		value->off_cpu = duration;
	interner_feed_flush(&tally->feed);
}
