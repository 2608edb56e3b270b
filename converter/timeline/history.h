// How the timeline stores one task. Only this folder looks inside.
#pragma once

#include "base/bisect.h"
#include "timeline/timeline.h"

struct version {
	struct moment moment;
	uint64_t sequence; // neither this nor the moment falls along a history
	bool is_wanted;	   // by timeline_keep(), until the next collection
	union {
		struct address_space space;
		struct {
			const char *name;
			uint64_t birth; // the sequence number of the thread's fork or exec, or 0
			uint32_t pid;
		};
	};
};

struct history {
	struct version *items;
	size_t count, capacity;
};

// Processes and threads draw on the same numbers, and a process has that of its first thread.
struct task_history {
	struct history spaces, names;
	uint32_t pid;	       // of the process that the thread is in
	struct moment named;   // by its fork, or by a later record
	struct moment started; // for a process: its last fork or exec, which left it one thread
	struct moment exited;  // if `has_exited`
	bool has_exited;
	bool was_viewed; // since the last collection
	bool is_needed;	 // during one
};

// How many versions have taken effect by `moment`, for a reader at `sequence`.
static inline size_t history_count_until(const struct history *history, struct moment moment,
					 uint64_t sequence)
{
	return BISECT(i, history->count,
		      !moment_precedes(moment, history->items[i].moment) &&
			      history->items[i].sequence <= sequence);
}

static inline void task_history_release(struct task_history *task)
{
	free(task->spaces.items);
	free(task->names.items);
}
