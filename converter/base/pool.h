// The threads that do all parallel work.
//
// A thread that waits for a group runs that group's tasks, and those of groups begun inside them,
// but no others. So waits may nest, may hold locks that those tasks do not take, and finish even
// when the pool has no threads of its own.
#pragma once

#include <stddef.h>

#include "base/error.h"

struct pool;

struct task_group {
	struct pool *pool;
	struct task_group *parent;
	struct shortage_scope *shortages; // of the thread that began it
	size_t unfinished, running;
	size_t width; // how many of its tasks may run at once; it may be lowered before the first
};

// Embed this in the work's own struct. The pool does not touch it once `run` has begun.
struct task {
	void (*run)(struct task *task);
	struct task_group *group;
	struct task *next;
};

// `threads` includes the caller's. If the system grants fewer, the pool makes do.
MUST_USE struct error *pool_new(unsigned threads, struct pool **ret);
void pool_free(struct pool *pool);
DEFINE_AUTO(pool_free, struct pool)
unsigned pool_threads(const struct pool *pool);

// A group must be waited for before the task that began it returns.
void task_group_begin(struct task_group *group, struct pool *pool);
void task_group_submit(struct task_group *group, struct task *task);
// Returns once no more than `allowed` of the group's tasks are unfinished.
void task_group_wait(struct task_group *group, size_t allowed);
// Runs those that no thread has begun, and waits for none.
void task_group_help(struct task_group *group);

// Calls `run` for each index below `count`, lowest first, on up to 64 threads; returns when done.
void pool_for_each(struct pool *pool, size_t count, void (*run)(void *context, size_t index),
		   void *context);
