#include "scanning/changes.h"

void changes_release(struct changes *changes)
{
	for (struct change *change; (change = time_queue_pop(&changes->queue)); free(change)) {
		if (change->kind == CHANGE_SAMPLE)
			sample_note_end_wait(change->note, &changes->threads.ready);
	}
	time_queue_release(&changes->queue);
	thread_tracker_release(&changes->threads);
	jitdump_set_release(&changes->mapper.jitdumps);
	archives_release(&changes->mapper.archives);
}

struct error *changes_take_from(struct changes *changes, struct waiting_chunk *waiting)
{
	const struct sum_context *context = &changes->target->context;
	const struct held_changes held = waiting->changes;
	struct chunk *chunk = &waiting->chunk;
	struct record record = { 0 };
	uint64_t place = held.place;

	if (held.start == held.end)
		return NULL;
	waiting->changes = (struct held_changes){ 0 };
	TRY(waiting->sample_count ? target_update_catalog(changes->target)
				  : target_update_basics(changes->target));
	TRY(chunk_load(chunk));
	for (size_t at = held.start; at < held.end && chunk_record(chunk, at, &record);
	     at += record_bytes(&record).size) {
		struct change *change = NULL;

		if (!ARRAY_RESERVE(&changes->queue, changes->queue.count + 1))
			return error_no_memory();
		if (record.type == RECORD_SAMPLE) {
			place = chunk->place + at + record_bytes(&record).size;
			TRY(change_from_sample(context, chunk, at, &record, changes->counts,
					       &change));
		} else {
			TRY(change_from_record(context, &record, place, changes->counts, &change));
		}
		if (change &&
		    !time_queue_push(&changes->queue,
				     (struct timed_item){ change->moment.time,
							  waiting->position + at, change }))
			return error_no_memory();
	}
	return NULL;
}

static void apply_comm(struct timeline *timeline, const struct change *change)
{
	const struct comm_record *comm = &change->comm;

	if ((change->misc & MISC_COMM_EXEC) && comm->pid != KERNEL_PID)
		timeline_exec(timeline, change->moment, comm->pid);
	timeline_name_thread(timeline, change->moment, comm->pid, comm->tid, comm->name,
			     change->misc & MISC_COMM_EXEC);
}

// A fork that perf made up, for a task that was running already, is followed by the task's own
// name and mappings (machine__process_fork_event() in tools/perf/util/machine.c).
static void apply_fork(struct timeline *timeline, const struct change *change)
{
	const struct fork_record *fork = &change->fork;

	if ((change->misc & MISC_FORK_SYNTHESIZED) || fork->pid == KERNEL_PID)
		return;
	if (fork->pid != fork->parent_pid && fork->parent_pid == KERNEL_PID)
		timeline_exec(timeline, change->moment, fork->pid);
	else if (fork->pid != fork->parent_pid && fork->pid == fork->tid)
		timeline_fork_process(timeline, change->moment, fork->pid, fork->parent_pid);
	timeline_fork_thread(timeline, change->moment, fork->pid, fork->tid, fork->parent_tid);
}

static void apply_switch(struct thread_tracker *threads, const struct change *change)
{
	if (change->misc & MISC_SWITCH_OUT)
		thread_tracker_switch_out(threads,
					  &(struct departure){ change->pid, change->tid,
							       change->cpu, change->moment.time });
	else
		thread_tracker_switch_in(threads, change->tid, change->moment.time);
}

static void apply_sample(struct changes *changes, struct sample_note *note)
{
	const struct sum_context *context = &changes->target->context;

	thread_tracker_sample(&changes->threads, context->recording, note);
	if (note->names_next_task && context->catalog.switches == SWITCHES_FROM_TRACEPOINT)
		thread_tracker_switch_in(&changes->threads, note->next_tid, note->moment.time);
	sample_note_end_wait(note, &changes->threads.ready);
}

// perf's own totals at the end have no time, and repeat the losses that LOST records have told of
// (record__read_lost_samples() in tools/perf/builtin-record.c).
static void count_losses(struct scan_counts *counts, const struct change *change)
{
	uint64_t *total = change->kind == CHANGE_LOST ? &counts->lost_records
			  : change->lost.has_time     ? &counts->lost_by_hardware
						      : &counts->lost_summed;

	if (change->kind == CHANGE_LOST || !(change->misc & MISC_LOST_ON_PURPOSE))
		*total = saturating_add(*total, change->lost.count);
	counts->has_loss_without_cpu |= change->kind == CHANGE_LOST && change->cpu == UINT32_MAX;
}

struct error *changes_apply_first(struct changes *changes)
{
	AUTO(free) struct change *change = time_queue_pop(&changes->queue);
	struct timeline *timeline = changes->target->timeline;

	switch (change->kind) {
	case CHANGE_MMAP:
		changes->counts->has_incomplete_maps |= (change->misc & MISC_MMAP_TIMED_OUT) != 0;
		return mapper_apply_mmap(&changes->mapper, change);
	case CHANGE_KSYMBOL:
		return mapper_apply_ksymbol(&changes->mapper, change);
	case CHANGE_COMM:
		apply_comm(timeline, change);
		if (change->misc & MISC_COMM_EXEC)
			thread_tracker_exec(&changes->threads, change->comm.tid);
		break;
	case CHANGE_FORK:
		apply_fork(timeline, change);
		thread_tracker_fork(&changes->threads, change->fork.tid);
		break;
	case CHANGE_EXIT:
		timeline_exit_thread(timeline, change->moment, change->fork.tid);
		thread_tracker_exit(&changes->threads, change->fork.tid);
		break;
	case CHANGE_SWITCH:
		if (changes->target->context.catalog.switches == SWITCHES_FROM_RECORDS)
			apply_switch(&changes->threads, change);
		break;
	case CHANGE_DEFERRED_CHAIN:
		thread_tracker_chain(&changes->threads, change->tid, change->deferred.cookie,
				     change->deferred.chain);
		break;
	case CHANGE_LOST:
	case CHANGE_LOST_SAMPLES:
		count_losses(changes->counts, change);
		break;
	case CHANGE_SAMPLE:
		apply_sample(changes, change->note);
		break;
	case CHANGE_NONE:
		break;
	}
	return NULL;
}
