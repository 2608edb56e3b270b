// The mappings and names of every task, over time.
//
// One thread applies changes in order of time, while workers look back. A change appends a version
// to the history of one task:
//
//     spaces of 4711:  | fork: its parent's | exec: empty | + program | + ld.so | + libc |
//     names of 4711:   | "sh"               | "ls"                                       |  exit
//                                                              ^ a sample here sees these two
//
// Each change also gets a sequence number, and a reader sees only those up to the number that it
// was given: so a change that arrives late has the same effect whatever the readers' pace.
//
// From time to time the past is forgotten (timeline/collect.h), so memory follows the live tasks.
#pragma once

#include <pthread.h>

#include "base/interner.h"
#include "timeline/address_space.h"
#include "timeline/moment.h"

#define KERNEL_PID UINT32_MAX

struct timeline {
	bool keeps_data_mappings, keeps_exited_tasks;

	pthread_mutex_t mutex; // guards `tasks` against readers
	uint64_t sequence;
	INTERNER_OF(struct task_history) tasks; // by pid or tid; see timeline/history.h
	struct range_editor editor;
	struct {
		bool is_open;
		uint32_t pid;
		struct moment moment;
	} edit; // the newest address space, while nothing else can have seen it

	// What the versions point to. Equal things are stored once.
	INTERNER_OF(bool) names; // whether a collection has found it in use
	INTERNER_OF(struct mapped_path) paths;
	INTERNER_OF(struct mapped_object) objects;
	INTERNER_OF(struct mapping) mappings;
	uint64_t objects_made;

	// For collections.
	size_t new_changes, kept_size, kept_nodes;
	struct moment forgotten_before, next_to_forget;
};

// For the one thread that makes changes. A failure to allocate is counted, and otherwise silent.

void timeline_init(struct timeline *timeline);
void timeline_release(struct timeline *timeline);

// The timeline's own copy of `mapping`, completed with its object. NULL when memory ran out.
const struct mapping *timeline_mapping(struct timeline *timeline, enum object_kind kind,
				       const struct binary_request *request,
				       struct mapping mapping);

// For a build ID that comes after the mappings of its file. No reader may be running. Returns
// whether the file had been sought already, without the ID.
bool timeline_identify(struct timeline *timeline, const char *path, const struct listed_id *listed);

void timeline_map_code(struct timeline *timeline, struct moment moment, uint32_t pid,
		       const struct mapping *mapping);
// Removes the code there. `mapping` may be NULL.
void timeline_map_data(struct timeline *timeline, struct moment moment, uint32_t pid,
		       struct vaddr start, struct vaddr limit, const struct mapping *mapping);
void timeline_set_jitdump(struct timeline *timeline, struct moment moment, uint32_t pid,
			  struct mapped_jitdump *jitdump);
void timeline_fork_process(struct timeline *timeline, struct moment moment, uint32_t pid,
			   uint32_t parent_pid);
void timeline_exec(struct timeline *timeline, struct moment moment, uint32_t pid);
void timeline_name_thread(struct timeline *timeline, struct moment moment, uint32_t pid,
			  uint32_t tid, struct span name, bool is_exec);
void timeline_fork_thread(struct timeline *timeline, struct moment moment, uint32_t pid,
			  uint32_t tid, uint32_t parent_tid);
// Views do not change: the kernel goes on sampling a task for a while after it records the exit.
void timeline_exit_thread(struct timeline *timeline, struct moment moment, uint32_t tid);

// What a process has mapped after every change so far. Its trees last until the next change. Unlike
// a view, this takes no lock and does not keep the process from being collected.
struct address_space timeline_present_space(const struct timeline *timeline, uint32_t pid);

// The sequence number at which a reader sees every change so far.
uint64_t timeline_publish(struct timeline *timeline);

// For any thread.

// One thread's world from `from` until just before `until`. Unknown names are NULL. It lasts until
// the next collection.
struct task_view {
	struct address_space user, kernel;
	const char *process_name, *thread_name;
	uint64_t life; // changes when the thread calls exec, or another takes its number
	uint32_t pid;  // of the thread's process, by its FORK or COMM record; else 0
	struct moment from, until;
};

struct task_view timeline_view(const struct timeline *timeline, uint32_t pid, uint32_t tid,
			       struct moment moment, uint64_t sequence);
