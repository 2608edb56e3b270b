#include "convert/changes.h"

#include "base/memory.h"
#include "convert/mappings.h"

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
	default:
		return NULL;
	}
}

static bool kind_of(uint32_t type, enum change_kind *ret)
{
	static const struct {
		enum record_type type;
		enum change_kind kind;
	} kinds[] = {
		{ RECORD_SWITCH, CHANGE_SWITCH },
		{ RECORD_SWITCH_CPU_WIDE, CHANGE_SWITCH },
		{ RECORD_MMAP2, CHANGE_MMAP },
		{ RECORD_MMAP, CHANGE_MMAP },
		{ RECORD_COMM, CHANGE_COMM },
		{ RECORD_FORK, CHANGE_FORK },
		{ RECORD_EXIT, CHANGE_EXIT },
		{ RECORD_KSYMBOL, CHANGE_KSYMBOL },
		{ RECORD_CALLCHAIN_DEFERRED, CHANGE_DEFERRED_CHAIN },
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		*ret = kinds[i].kind;
		if (kinds[i].type == type)
			return true;
	}
	return false;
}

struct error *change_read(struct conversion *conversion, const struct record *record,
			  struct change **ret)
{
	const struct recording *recording = conversion_recording(conversion);
	struct change change = { .misc = record->misc };
	struct trailer trailer;

	*ret = NULL;
	if (!kind_of(record->type, &change.kind))
		return NULL;

	bool has_trailer = trailer_parse(recording, record, &trailer);
	struct cursor in = cursor_over(trailer.body, recording->big_endian);
	struct span *borrowed = parse_body(record, &in, &change);
	if (!has_trailer || in.overrun) {
		record_count_add(&conversion->counts.damaged, record);
		return NULL;
	}
	change.when = (struct departure){ trailer.pid, trailer.tid, trailer.cpu,
					  conversion_order_time(conversion, trailer.time) };

	struct change *copy = memory_new(1, sizeof(*copy) + (borrowed ? borrowed->size : 0) + 1);
	if (!copy)
		return error_no_memory();
	if (borrowed && borrowed->size)
		memcpy(copy + 1, borrowed->data, borrowed->size);
	if (borrowed)
		borrowed->data = (const uint8_t *)(copy + 1);
	*copy = change;
	*ret = copy;
	return NULL;
}

static void apply_comm(struct timeline *timeline, const struct change *change)
{
	const struct comm_record *comm = &change->comm;

	if ((change->misc & MISC_COMM_EXEC) && comm->pid != KERNEL_PID)
		timeline_exec(timeline, change_moment(change), comm->pid);
	timeline_name_thread(timeline, change_moment(change), comm->tid,
			     timeline_string(timeline, comm->name));
}

// A fork that perf made up, for a task that was running already, is followed by the task's own
// name and mappings.
static void apply_fork(struct timeline *timeline, const struct change *change)
{
	const struct fork_record *fork = &change->fork;

	if ((change->misc & MISC_FORK_SYNTHESIZED) || fork->pid == KERNEL_PID)
		return;
	if (fork->pid != fork->parent_pid && fork->parent_pid == KERNEL_PID)
		timeline_exec(timeline, change_moment(change), fork->pid);
	else if (fork->pid != fork->parent_pid && fork->pid == fork->tid)
		timeline_fork_process(timeline, change_moment(change), fork->pid, fork->parent_pid);
	timeline_fork_thread(timeline, change_moment(change), fork->tid, fork->parent_tid);
}

static struct error *switch_in(struct changes *changes, uint32_t tid, uint64_t time)
{
	struct setup *setup = changes->setup;
	struct departure departure;
	uint64_t unsampled = off_cpu_switch_in(&changes->off_cpu, tid, time, &departure);
	if (!unsampled)
		return NULL;

	struct tally *tally = dispatcher_borrow_tally(setup->dispatcher);
	if (!tally)
		return error_no_memory();
	tally_add_absence(tally, &departure, unsampled,
			  timeline_publish(&setup->conversion->timeline));
	dispatcher_return_tally(setup->dispatcher, tally);
	return NULL;
}

static struct error *apply_sample(struct changes *changes, const struct change *change)
{
	const struct conversion *conversion = changes->setup->conversion;
	struct sample_note *note = change->note;

	counter_tracker_apply(&changes->counters, conversion_recording(conversion), note);
	if (note->is_deferred)
		deferred_tracker_wait(&changes->deferred, note);
	if (note->marks_switch)
		off_cpu_switch_out(&changes->off_cpu, &change->when, note);
	if (note->names_next_task && conversion->catalog.switches == SWITCHES_FROM_TRACEPOINT)
		return switch_in(changes, note->next_tid, change->when.time);
	return NULL;
}

struct error *changes_apply(struct changes *changes, const struct change *change)
{
	struct conversion *conversion = changes->setup->conversion;

	switch (change->kind) {
	case CHANGE_MMAP:
		return mappings_apply_mmap(changes, change);
	case CHANGE_KSYMBOL:
		return mappings_apply_ksymbol(changes, change);
	case CHANGE_COMM:
		apply_comm(&conversion->timeline, change);
		break;
	case CHANGE_FORK:
		apply_fork(&conversion->timeline, change);
		off_cpu_forget(&changes->off_cpu, change->fork.tid);
		break;
	case CHANGE_EXIT:
		off_cpu_exit(&changes->off_cpu, change->fork.tid);
		break;
	case CHANGE_SWITCH:
		if (conversion->catalog.switches != SWITCHES_FROM_RECORDS)
			break;
		if (!(change->misc & MISC_SWITCH_OUT))
			return switch_in(changes, change->when.tid, change->when.time);
		off_cpu_switch_out(&changes->off_cpu, &change->when, NULL);
		break;
	case CHANGE_DEFERRED_CHAIN:
		deferred_tracker_deliver(&changes->deferred, change->when.tid,
					 change->deferred.cookie, change->deferred.chain);
		break;
	case CHANGE_SAMPLE:
		return apply_sample(changes, change);
	}
	return NULL;
}

struct error *changes_enqueue(struct changes *changes, struct change *change)
{
	if (time_queue_push(&changes->queue, change->when.time, change))
		return NULL;
	free(change);
	return error_no_memory();
}

struct error *changes_advance(struct changes *changes, uint64_t time)
{
	for (;;) {
		AUTO(free) struct change *change = time_queue_pop(&changes->queue, time);
		if (!change)
			return NULL;
		TRY(changes_apply(changes, change));
	}
}

void changes_finish(struct changes *changes)
{
	struct scan_counts *counts = &changes->setup->conversion->counts;

	for (void *change; (change = time_queue_pop(&changes->queue, UINT64_MAX));)
		free(change);
	time_queue_release(&changes->queue);
	counter_tracker_release(&changes->counters);
	deferred_tracker_finish(&changes->deferred);
	counts->open_waits = off_cpu_finish(&changes->off_cpu);
	interner_release(&changes->jitdumps);
	counts->deferred_without_chain = changes->deferred.unmatched;
}
