#include "summing/worker.h"

#include "base/memory.h"
#include "summing/branches.h"
#include "summing/jit_frames.h"
#include "summing/preloader.h"
#include "unwind/unwinder.h"

enum {
	DUMP_PREFETCHED = 2048,
	TASK_CACHE_SIZE = 64,
};

// A thread that was met lately, found by its tid.
struct cached_task {
	bool is_valid;
	uint32_t pid, tid;
	uint64_t sequence;
	struct task_view view;
	uint32_t labels; // for samples with no label beyond the task's
};

struct worker {
	const struct sum_context *context;
	struct unwinder unwinder; // it holds the tally's frames until that is taken
	struct cached_task tasks[TASK_CACHE_SIZE];
	struct tally_key *key;	     // with room for the deepest stack
	uint64_t sequence;	     // of the current job
	struct sightings *sightings; // of the current job; may be NULL

	// For the current window.
	struct tally *tally; // NULL until there is something to sum
	struct jit_renamer jit_renamer;
	size_t frames_preloaded;
};

struct worker *worker_new(const struct sum_context *context)
{
	struct worker *worker = memory_new(1, sizeof(*worker));
	if (!worker)
		return NULL;

	worker->context = context;
	worker->key = memory_new_raw(1, sizeof(*worker->key) +
						context->unwind.max_depth * sizeof(uint32_t));
	if (!unwinder_init(&worker->unwinder, &context->unwind) || !worker->key)
		worker_free(TAKE(worker));
	return worker;
}

void worker_free(struct worker *worker)
{
	unwinder_release(&worker->unwinder);
	tally_free(worker->tally);
	sightings_free(worker->sightings);
	jit_renamer_release(&worker->jit_renamer);
	free(worker->key);
	free(worker);
}

void worker_forget_views(struct worker *worker)
{
	unwinder_forget_recent(&worker->unwinder);
	for (size_t i = 0; i < TASK_CACHE_SIZE; i++)
		worker->tasks[i].is_valid = false;
}

struct tally *worker_take_tally(struct worker *worker)
{
	if (!worker->tally)
		return NULL;

	worker->tally->frames = frame_table_take(&worker->unwinder.frames);
	worker->frames_preloaded = 0;
	jit_renamer_release(&worker->jit_renamer);
	worker_forget_views(worker); // they hold numbers of frames and of labels
	return TAKE(worker->tally);
}

struct sightings *worker_take_sightings(struct worker *worker)
{
	return TAKE(worker->sightings);
}

size_t worker_tally_memory(const struct worker *worker)
{
	return worker->tally ? tally_memory(worker->tally) : 0;
}

size_t worker_cache_memory(const struct worker *worker)
{
	return frame_table_memory(&worker->unwinder.frames);
}

// NULL if the filters turn the sample away.
static ALWAYS_INLINE const struct cached_task *
admit(struct worker *worker, const struct sample *sample, struct moment moment, bool is_wanted)
{
	const struct sum_context *context = worker->context;
	struct tally *tally = worker->tally;
	struct cached_task *task = &worker->tasks[sample->tid % TASK_CACHE_SIZE];

	if (UNLIKELY(!task->is_valid || task->tid != sample->tid || task->pid != sample->pid ||
		     task->sequence != worker->sequence ||
		     moment_precedes(moment, task->view.from) ||
		     !moment_precedes(moment, task->view.until))) {
		*task = (struct cached_task){
			true,
			sample->pid,
			sample->tid,
			worker->sequence,
			.view = timeline_view(context->timeline, sample->pid, sample->tid, moment,
					      worker->sequence),
		};
		task->labels = labels_of_task(&tally->labels, context, &task->view, sample->pid,
					      sample->tid);
	}
	if (context->filter.is_active) {
		struct filter_subject subject = { sample->pid, sample->tid, sample->cpu,
						  sample->time, task->view.thread_name };
		if (!filter_accepts(&context->filter, &subject,
				    is_wanted ? &tally->summary.rejects : NULL))
			return NULL;
	}
	return task;
}

// A zeroed value that will be added to the total of the key.
static struct tally_value *new_addend(struct worker *worker, uint32_t depth)
{
	size_t size = sizeof(*worker->key) + depth * sizeof(uint32_t);

	if (worker->key->labels == NO_LABELS)
		return NULL;
	return interner_feed_add(&worker->tally->feed, worker->key, size);
}

// Fills in the key but for its labels and event, and returns the depth.
static uint32_t unwind(struct worker *worker, const struct sample *sample,
		       const struct task_view *view, const struct sample_note *note, uint64_t time)
{
	const struct sum_context *context = worker->context;
	struct frame_list *frames = &worker->unwinder.frames.list;
	struct tally_key *key = worker->key;
	uint32_t depth;
	const struct unwind_input input = {
		sample,
		view,
		time,
		.deferred = note ? note->deferred_chain : (struct span){ 0 },
		.joined = note && note->trail.count ? &note->trail : NULL,
		.branch_depth = context->recording->branch_depth
	};
	enum unwind_end end = unwinder_run(&worker->unwinder, &input, key->frames, &depth);
	const struct trail trail = worker->unwinder.trail;

	if (trail.count)
		trail.steps[trail.count - 1].end = (uint8_t)end;
	// Then nothing that was asked for is missing.
	if (context->wanted_depth && (depth == context->wanted_depth || context->is_for_compiler))
		end = UNWIND_COMPLETE;
	if (jit_renamer_has_work(&worker->jit_renamer, frames, &view->user))
		jit_renamer_apply(
			&worker->jit_renamer, context, worker->tally, frames,
			&(struct jit_sample){ &view->user, sample->pid, time, key->frames, depth });
	key->end = (uint16_t)end;
	key->root = end != UNWIND_COMPLETE ? ROOT_TRUNCATED : ROOT_NONE;
	if (!depth && !key->root)
		key->root = context->unwind.omits_kernel && sample->mode == MODE_KERNEL
				    ? ROOT_KERNEL
				    : ROOT_NO_STACK;
	return depth;
}

static void add_sums(const struct worker *worker, const struct event_info *info,
		     const struct sample *sample, struct tally_value *value)
{
	for (size_t i = 0; i < worker->context->selection->sums.count; i++) {
		int64_t number;
		const struct field *field = info->sum_fields[i];
		if (field && field_is_number(field) &&
		    field_read_number(field, sample->raw, sample->big_endian, &number))
			value->sums[i] = number;
	}
}

// Counts the stack in the key once for an event, which in a group need not be the sample's own.
static ALWAYS_INLINE void add_count(struct worker *worker, const struct sample *sample,
				    const struct cached_task *task, uint32_t depth,
				    struct counter_share share, const struct sample_note *note)
{
	const struct event_info *info = &worker->context->catalog.events[share.event];
	const bool is_own = share.event == sample->event->index;
	const bool is_counted = note && note->is_counted, is_joined = note && note->is_joined;

	if (!info->is_selected || (is_counted && !is_own))
		return;
	worker->key->event = share.event;
	worker->key->labels = labels_of_sample(&worker->tally->labels, worker->context,
					       task->labels, &task->view, sample, info, is_own);
	if (UNLIKELY(is_joined))
		worker->key->labels = labels_of_joined(&worker->tally->labels, worker->context,
						       worker->key->labels);

	struct tally_value *value = new_addend(worker, depth);
	if (!value)
		return;
	if (!is_counted) {
		worker->tally->summary.joined += is_joined;
		value->count = 1;
		value->period = share.value;
	}
	if (!is_own || tally_is_plain(worker->tally))
		return;
	value->off_cpu = note ? note->off_cpu : 0;
	if (is_counted)
		return;
	value->weight = sample->weight;
	if (info->measure == MEASURE_BLOCKED_TIME)
		value->off_cpu = share.value;
	add_sums(worker, info, sample, value);
}

static void add_branches(struct worker *worker, const struct sample *sample,
			 const struct cached_task *task)
{
	struct stack stack = { &worker->unwinder.frames, &task->view,
			       .ranges = worker->unwinder.ranges };

	if (!branches_are_complete(sample) || task->labels == NO_LABELS)
		return;
	*worker->key = (struct tally_key){ task->labels, .event = NO_EVENT };
	branches_add(worker->tally, &stack, sample, worker->key);
}

// For the sample that has just been unwound. True if it is cut, and will come back as a note.
static bool leave_trail(struct worker *worker, const struct record *record,
			const struct sample *sample, const struct sample_note *note,
			struct sighting sighting, bool is_wanted)
{
	const struct trail trail = worker->unwinder.trail;
	const bool has_room =
		worker->key->end != UNWIND_COMPLETE && worker->key->end != UNWIND_TOO_DEEP;

	if (is_wanted && has_room && trail_step_is_cut(&trail.steps[trail.count - 1])) {
		sighting.cut = sample_note_without_dump(note, record, sample);
		if (!sighting.cut)
			return false;
		sighting.cut->pid = sample->pid;
		sighting.cut->tid = sample->tid;
		sighting.cut->moment = sighting.moment;
	}
	sightings_add(&worker->sightings, sighting, trail);
	return sighting.cut;
}

static void count_dump(struct worker *worker, const struct event *event, bool is_wanted)
{
	struct dump_counts *counts = &worker->tally->summary.dumps;
	const bool is_cut = worker->key->end == UNWIND_DUMP_EXHAUSTED;

	if (event->attr.stack_dump_size >= LARGEST_DUMP) {
		counts->at_largest++;
		counts->cut_at_largest += is_cut;
	} else if (is_cut && is_wanted) {
		dump_counts_note_cut_event(counts, event->index + 1);
	}
}

// perf packs an off-CPU sample's pid and tid into one word. Their order depends on its version, its
// byte order and the length of the wait: compare off_cpu_write() in tools/perf/util/bpf_off_cpu.c
// with off_cpu_dump() in bpf_skel/off_cpu.bpf.c.
static void order_ids(const struct worker *worker, struct sample *sample, struct moment moment)
{
	const uint32_t pid = sample->tid, tid = sample->pid;

	if (pid && pid != tid &&
	    timeline_view(worker->context->timeline, pid, tid, moment, worker->sequence).pid ==
		    pid) {
		sample->pid = pid;
		sample->tid = tid;
	}
}

// `untimed` is the sample's moment, should it have no time of its own.
static void add_sample(struct worker *worker, const struct record *record, struct moment untimed,
		       const struct sample_note *note)
{
	const struct sum_context *context = worker->context;
	const struct event *event = sample_event(context->recording, record->body);
	struct sample sample;

	if (!event || event->index >= context->catalog.event_count) // the scanner has counted it
		return;

	const struct event_info *info = &context->catalog.events[event->index];
	const size_t counter_count = note ? note->counter_count : 0;
	const bool is_wanted = info->is_selected || counter_count;
	const bool is_witness =
		(event->attr.sample_type & SAMPLE_STACK_USER) && joins_stacks(context);
	if (!is_wanted && !is_witness)
		return;

	enum sample_state state =
		sample_parse(event, record, context->recording->big_endian, &sample);
	if (UNLIKELY(state != SAMPLE_WHOLE) && is_wanted && !(note && note->is_counted))
		record_count_add(&worker->tally->summary.damaged[state], record);
	if (state == SAMPLE_USELESS)
		return;

	const struct moment moment = { order_time(context, sample.time) ?: untimed.time,
				       untimed.place };
	if (info->measure == MEASURE_BLOCKED_TIME) {
		sample_unwrap_off_cpu(&sample);
		order_ids(worker, &sample, moment);
	}

	const struct cached_task *task = admit(worker, &sample, moment, is_wanted);
	if (!task)
		return;

	const uint32_t depth = unwind(worker, &sample, &task->view, note, moment.time);
	// A sample that is back from joining has no dump.
	if (is_witness && sample.stack.data && worker->unwinder.trail.count &&
	    state == SAMPLE_WHOLE && sample.tid != UINT32_MAX &&
	    leave_trail(worker, record, &sample, note,
			(struct sighting){ task->view.life, moment, .tid = sample.tid,
					   .dump_size = event->attr.stack_dump_size },
			is_wanted))
		return;
	if (event->attr.stack_dump_size)
		count_dump(worker, event, is_wanted);
	if (!is_wanted)
		return;
	interval_include_time(&worker->tally->summary.times, sample.time);
	if (!sample.counters.size)
		add_count(worker, &sample, task, depth,
			  (struct counter_share){ .event = event->index, .value = sample.period },
			  note);
	for (size_t i = 0; i < counter_count; i++) {
		if (note->counters[i].value)
			add_count(worker, &sample, task, depth, note->counters[i], note);
	}
	if (UNLIKELY(context->is_for_compiler) && !(note && note->is_counted))
		add_branches(worker, &sample, task);
}

// Off-CPU time that began at a switch without a sample.
static void add_bare_wait(struct worker *worker, const struct sample_note *note)
{
	const struct sample sample = {
		.pid = note->pid, .tid = note->tid, .cpu = note->cpu, .time = note->moment.time
	};
	const struct cached_task *task = admit(worker, &sample, note->moment, true);
	if (!task)
		return;
	interval_include_time(&worker->tally->summary.times, sample.time);
	if (tally_is_plain(worker->tally))
		return;

	*worker->key = (struct tally_key){
		.labels = labels_of_sample(&worker->tally->labels, worker->context, task->labels,
					   &task->view, &sample, NULL, false),
		.event = NO_EVENT,
		.root = ROOT_NO_STACK,
	};

	struct tally_value *value = new_addend(worker, 0);
	if (value)
		value->off_cpu = note->off_cpu;
}

static struct error *begin_job(struct worker *worker, uint64_t sequence)
{
	worker->sequence = sequence;
	if (!worker->tally)
		worker->tally = tally_new(tally_value_size(worker->context));
	return worker->tally ? NULL : error_no_memory();
}

static void end_job(struct worker *worker)
{
	const struct frame_list *frames = &worker->unwinder.frames.list;

	interner_feed_flush(&worker->tally->feed);
	for (; worker->frames_preloaded < frames->count; worker->frames_preloaded++) {
		const struct mapping *mapping = frames->items[worker->frames_preloaded].mapping;
		if (mapping)
			preloader_begin(worker->context->preloader, mapping->object);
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

// The next record is taken for a sample like this one. A wrong guess costs only the fetch.
static ALWAYS_INLINE void prefetch_next_leaf(const struct worker *worker, struct span rest,
					     size_t record_size)
{
	const struct recording *recording = worker->context->recording;
	const bool has_id = recording->events.count &&
			    (recording->events.items[0]->attr.sample_type & SAMPLE_IDENTIFIER);
	const size_t at = record_size + RECORD_HEADER_SIZE + has_id * sizeof(uint64_t);

	if (span_holds(rest, at, sizeof(uint64_t)))
		unwinder_prefetch_leaf(
			&worker->unwinder,
			(struct vaddr){ load_u64(rest.data + at, recording->big_endian) });
}

struct error *worker_sum_chunk(struct worker *worker, const struct chunk *chunk, uint64_t sequence)
{
	struct record record = { 0 };
	size_t next_note = 0;

	TRY(begin_job(worker, sequence));
	for (size_t at = 0; chunk_record(chunk, at, &record); at += record_bytes(&record).size) {
		const struct span rest = { chunk->bytes.data + at, chunk->bytes.size - at };
		const struct chunk_note *entry =
			next_note < chunk->notes.count && chunk->notes.items[next_note].offset == at
				? &chunk->notes.items[next_note++]
				: NULL;

		prefetch_next_dump(rest, record_bytes(&record).size);
		prefetch_next_leaf(worker, rest, record_bytes(&record).size);
		if (record.type == RECORD_SAMPLE && (!entry || entry->note))
			add_sample(worker, &record, chunk_moment(chunk, at, 0),
				   entry ? entry->note : NULL);
	}
	end_job(worker);
	return NULL;
}

struct error *worker_sum_notes(struct worker *worker, const struct note_list *notes,
			       uint64_t sequence)
{
	TRY(begin_job(worker, sequence));
	for (const struct sample_note *note = notes->first; note; note = note->next) {
		if (note->record)
			add_sample(worker, note->record, note->moment, note);
		else
			add_bare_wait(worker, note);
	}
	end_job(worker);
	return NULL;
}
