// Follows each thread through the records in order of time, and fills in the notes of its samples.
//
// Off-CPU time runs from when a task is switched out, asleep or preempted, until it is switched in:
//
//     sample of sched_switch    SWITCH out          SWITCH in
//     (may be absent)           |<---- off_cpu ---->|
//
// If records were lost meanwhile, the two ends may be of different waits, so it is left out.
//
// A deferred callchain comes once for all the samples that a task took during one stay in the
// kernel, as it returns to user space (perf_unwind_deferred_callback() in kernel/events/core.c).
// A sample from the rest of that stay follows the chain (unwind_deferred_request() in
// kernel/unwind/deferred.c), so each thread's last one is kept.
//
// In a leader-sampled group each sample carries running totals, and a member's period is their
// growth (deliver_sample_value() in tools/perf/util/session.c).
#pragma once

#include "events/blind_spots.h"
#include "events/sample_note.h"
#include "timeline/timeline.h"

typedef INTERNER_OF(uint64_t) counter_totals; // by id

// A zeroed tracker is empty. A failure to allocate is counted, and otherwise silent.
struct thread_tracker {
	INTERNER_OF(struct thread_state) threads; // by tid
	counter_totals shared_totals;
	struct blind_spots blind_spots; // for the caller to fill
	struct note_list ready;		// for the caller to take

	// The caller may reset these.
	uint64_t chains_never_came; // samples
	uint64_t lost_waits;
};

// A moment at which a task left the CPU.
struct departure {
	uint32_t pid, tid, cpu;
	uint64_t time;
};

// The note may be left waiting for its chain, or for the task's return.
void thread_tracker_sample(struct thread_tracker *tracker, const struct recording *recording,
			   struct sample_note *note);
void thread_tracker_chain(struct thread_tracker *tracker, uint32_t tid, uint64_t cookie,
			  struct span chain);
// For a switch record, which follows any sample of the switch.
void thread_tracker_switch_out(struct thread_tracker *tracker, const struct departure *departure);
// Charges the time to the sample of the task's last switch, or else to a note of its own.
void thread_tracker_switch_in(struct thread_tracker *tracker, uint32_t tid, uint64_t time);
void thread_tracker_fork(struct thread_tracker *tracker, uint32_t tid);
// Another thread that calls exec takes the number of the first, which has just exited.
void thread_tracker_exec(struct thread_tracker *tracker, uint32_t tid);
void thread_tracker_exit(struct thread_tracker *tracker, uint32_t tid);

// At the end of a window: makes the samples of sleeping tasks ready, so that each is counted in the
// window in which it was taken. Its off-CPU time follows when the wait ends.
void thread_tracker_count_sleepers(struct thread_tracker *tracker);
// Before a collection of the timeline: drops the threads that had exited by the last one, and has
// the timeline keep what the notes that still wait will need.
void thread_tracker_collect(struct thread_tracker *tracker, struct timeline *timeline);
// Ends every wait, charging nothing. Returns how many living tasks were off the CPU.
uint64_t thread_tracker_finish(struct thread_tracker *tracker);
void thread_tracker_release(struct thread_tracker *tracker);
