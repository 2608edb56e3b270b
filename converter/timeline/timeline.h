// The mappings and names of every task, over time.
//
// One thread applies changes in order of time, while others look back. Each change also gets a
// sequence number, and a reader sees only those up to the number that it was given: so a change
// that arrives late has the same effect whatever the readers' pace.
#pragma once

#include "base/interner.h"
#include "timeline/address_space.h"
#include "timeline/moment.h"

#define KERNEL_PID UINT32_MAX

struct timeline {
	pthread_mutex_t mutex;
	bool keeps_data_mappings;
	uint64_t sequence;
	struct interner spaces, names; // pid or tid -> its history
	struct interner paths, objects, mappings, strings;
	struct range_editor editor;
	struct {
		bool is_open;
		uint32_t pid;
		struct moment moment;
	} edit; // the newest address space, while nothing else can have seen it
};

void timeline_init(struct timeline *timeline);
void timeline_release(struct timeline *timeline);

// These three are thread-safe, and return NULL when memory ran out.
const char *timeline_string(struct timeline *timeline, struct span text);
struct mapped_object *timeline_object(struct timeline *timeline, enum object_kind kind,
				      const struct binary_request *request);
const struct mapping *timeline_mapping(struct timeline *timeline, const struct mapping *mapping);

// For a build ID that comes after the mappings of its file. No reader may be running. Returns
// whether the file had been sought already, without the ID.
bool timeline_identify(struct timeline *timeline, const char *path, const struct listed_id *listed);

void timeline_map_code(struct timeline *timeline, struct moment moment, uint32_t pid,
		       const struct mapping *mapping);
// Removes the code there. `mapping` may be NULL.
void timeline_map_data(struct timeline *timeline, struct moment moment, uint32_t pid,
		       uint64_t start, uint64_t limit, const struct mapping *mapping);
void timeline_set_jitdump(struct timeline *timeline, struct moment moment, uint32_t pid,
			  const struct jitdump *jitdump);
void timeline_fork_process(struct timeline *timeline, struct moment moment, uint32_t pid,
			   uint32_t parent_pid);
void timeline_exec(struct timeline *timeline, struct moment moment, uint32_t pid);
// `name` comes from timeline_string().
void timeline_name_thread(struct timeline *timeline, struct moment moment, uint32_t tid,
			  const char *name);
void timeline_fork_thread(struct timeline *timeline, struct moment moment, uint32_t tid,
			  uint32_t parent_tid);

// The sequence number at which a reader sees every change so far.
uint64_t timeline_publish(struct timeline *timeline);

// One thread's world from `from` until just before `until`. Unknown names are NULL.
struct task_view {
	struct address_space user, kernel;
	const char *process_name, *thread_name;
	struct moment from, until;
};

struct task_view timeline_view(struct timeline *timeline, uint32_t pid, uint32_t tid,
			       struct moment moment, uint64_t sequence);
