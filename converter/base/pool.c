#include "base/pool.h"

#include <stdatomic.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/shortage.h"

struct pool {
	pthread_mutex_t mutex;
	pthread_cond_t task_queued; // wakes idle threads
	pthread_cond_t changed;	    // wakes threads that wait for a group
	struct task *first, **last;
	bool stopping;
	unsigned thread_count;
	pthread_t threads[];
};

static _Thread_local struct task_group *running_group;

static bool group_is_within(const struct task_group *group, const struct task_group *outer)
{
	while (group && group != outer)
		group = group->parent;
	return group;
}

// The oldest task that may run and belongs within `outer`, or the oldest of all.
static struct task *dequeue(struct pool *pool, const struct task_group *outer)
{
	for (struct task **link = &pool->first; *link; link = &(*link)->next) {
		struct task *task = *link;
		if (task->group->running == task->group->width ||
		    (outer && !group_is_within(task->group, outer)))
			continue;
		*link = task->next;
		if (!*link)
			pool->last = link;
		return task;
	}
	return NULL;
}

// Called with the mutex held, which it drops meanwhile.
static void execute(struct pool *pool, struct task *task)
{
	struct task_group *group = task->group, *interrupted = running_group;
	struct shortage_scope *outer_scope = shortage_enter(group->shortages);

	group->running++;
	pthread_mutex_unlock(&pool->mutex);
	running_group = group;
	task->run(task);
	running_group = interrupted;
	shortage_enter(outer_scope);
	pthread_mutex_lock(&pool->mutex);
	group->unfinished--;
	if (group->running-- == group->width) // this thread may be about to leave the pool
		pthread_cond_signal(&pool->task_queued);
	pthread_cond_broadcast(&pool->changed);
}

static void *serve(void *argument)
{
	struct pool *pool = argument;
	LOCK_SCOPE(&pool->mutex);

	while (!pool->stopping) {
		struct task *task = dequeue(pool, NULL);
		if (task)
			execute(pool, task);
		else
			pthread_cond_wait(&pool->task_queued, &pool->mutex);
	}
	return NULL;
}

struct error *pool_new(unsigned threads, struct pool **ret)
{
	struct pool *pool = memory_new(1, sizeof(*pool) + threads * sizeof(pthread_t));
	if (!pool)
		return error_no_memory();

	pthread_mutex_init(&pool->mutex, NULL);
	pthread_cond_init(&pool->task_queued, NULL);
	pthread_cond_init(&pool->changed, NULL);
	pool->last = &pool->first;
	while (pool->thread_count + 1 < threads &&
	       !pthread_create(&pool->threads[pool->thread_count], NULL, serve, pool))
		pool->thread_count++;
	*ret = pool;
	return NULL;
}

void pool_free(struct pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->mutex);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->task_queued);
	pthread_mutex_unlock(&pool->mutex);
	for (unsigned i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
	pthread_cond_destroy(&pool->changed);
	pthread_cond_destroy(&pool->task_queued);
	pthread_mutex_destroy(&pool->mutex);
	free(pool);
}

unsigned pool_threads(const struct pool *pool)
{
	return pool->thread_count + 1;
}

void task_group_begin(struct task_group *group, struct pool *pool)
{
	*group = (struct task_group){ .pool = pool,
				      .parent = running_group,
				      .shortages = shortage_current_scope(),
				      .width = SIZE_MAX };
}

void task_group_submit(struct task_group *group, struct task *task)
{
	struct pool *pool = group->pool;
	LOCK_SCOPE(&pool->mutex);

	task->group = group;
	task->next = NULL;
	*pool->last = task;
	pool->last = &task->next;
	group->unfinished++;
	pthread_cond_signal(&pool->task_queued);
	pthread_cond_broadcast(&pool->changed);
}

void task_group_wait(struct task_group *group, size_t allowed)
{
	struct pool *pool = group->pool;
	LOCK_SCOPE(&pool->mutex);

	while (group->unfinished > allowed) {
		struct task *task = dequeue(pool, group);
		if (task)
			execute(pool, task);
		else
			pthread_cond_wait(&pool->changed, &pool->mutex);
	}
}

void task_group_help(struct task_group *group)
{
	struct pool *pool = group->pool;
	LOCK_SCOPE(&pool->mutex);

	for (struct task *task; (task = dequeue(pool, group));)
		execute(pool, task);
}

struct loop {
	void (*run)(void *context, size_t index);
	void *context;
	size_t count;
	_Atomic size_t next;
};

struct loop_runner {
	struct task task;
	struct loop *loop;
};

static void run_loop(struct task *task)
{
	struct loop *loop = CONTAINER_OF(task, struct loop_runner, task)->loop;

	for (size_t i; (i = atomic_fetch_add(&loop->next, 1)) < loop->count;)
		loop->run(loop->context, i);
}

void pool_for_each(struct pool *pool, size_t count, void (*run)(void *context, size_t index),
		   void *context)
{
	struct loop loop = { .run = run, .context = context, .count = count };
	struct loop_runner runners[64];
	size_t runner_count = MIN(MIN(count, pool_threads(pool)), COUNT_OF(runners));
	struct task_group group;

	if (count == 1) { // no other thread need wake
		run(context, 0);
		return;
	}
	task_group_begin(&group, pool);
	for (size_t i = 0; i < runner_count; i++) {
		runners[i] = (struct loop_runner){ .task.run = run_loop, .loop = &loop };
		task_group_submit(&group, &runners[i].task);
	}
	task_group_wait(&group, 0);
}
