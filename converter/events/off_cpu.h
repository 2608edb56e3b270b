// Off-CPU time: from when a task is switched out, asleep or preempted, until it is switched in.
#pragma once

#include "events/sample_note.h"

// A moment at which a task left the CPU.
struct departure {
	uint32_t pid, tid, cpu;
	uint64_t time;
};

// A zeroed tracker is empty. It takes everything in order of time, and leaves out the idle task.
struct off_cpu_tracker {
	struct interner tasks;
};

// `note` belongs to a sample taken at the switch, and is NULL for the switch record that follows
// it.
void off_cpu_switch_out(struct off_cpu_tracker *tracker, const struct departure *departure,
			struct sample_note *note);
// Charges the time to the note of the task's last switch. If that had no sample, returns the time
// instead, and when it began.
uint64_t off_cpu_switch_in(struct off_cpu_tracker *tracker, uint32_t tid, uint64_t time,
			   struct departure *unsampled);
// For an id that a new task takes: the last switch of the old one was for good.
void off_cpu_forget(struct off_cpu_tracker *tracker, uint32_t tid);
// A task that has exited is switched out once more, and that is no wait.
void off_cpu_exit(struct off_cpu_tracker *tracker, uint32_t tid);
// Ends every wait, charging nothing, and releases the tracker's memory. Returns how many were of
// living tasks.
uint64_t off_cpu_finish(struct off_cpu_tracker *tracker);
