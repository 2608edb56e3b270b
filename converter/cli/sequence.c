#include "cli/sequence.h"

#include "base/lock.h"
#include "base/memory.h"

struct step {
	struct task task;
	struct runner *runner;
	size_t index;
	bool is_done;
};

struct runner {
	const struct sequence *sequence;
	struct task_group group;
	struct step *steps; // a ring of `window`
	pthread_mutex_t mutex;
	size_t begun, working, concluded;
	bool is_concluding;
};

static void run_step(struct task *task);

// These two are called with the mutex held.
static void begin_steps(struct runner *runner)
{
	const struct sequence *sequence = runner->sequence;

	while (runner->begun < sequence->count && runner->working < sequence->width &&
	       runner->begun - runner->concluded < sequence->window) {
		struct step *step = &runner->steps[runner->begun % sequence->window];
		*step = (struct step){ .task.run = run_step,
				       .runner = runner,
				       .index = runner->begun };
		runner->begun++;
		runner->working++;
		task_group_submit(&runner->group, &step->task);
	}
}

static void conclude_steps(struct runner *runner)
{
	const struct sequence *sequence = runner->sequence;

	runner->is_concluding = true;
	while (runner->concluded < runner->begun &&
	       runner->steps[runner->concluded % sequence->window].is_done) {
		size_t index = runner->concluded;
		pthread_mutex_unlock(&runner->mutex);
		sequence->conclude(sequence->context, index);
		pthread_mutex_lock(&runner->mutex);
		runner->concluded++;
		begin_steps(runner);
	}
	runner->is_concluding = false;
}

static void run_step(struct task *task)
{
	struct step *step = CONTAINER_OF(task, struct step, task);
	struct runner *runner = step->runner;

	runner->sequence->work(runner->sequence->context, step->index);

	LOCK_SCOPE(&runner->mutex);
	step->is_done = true;
	runner->working--;
	begin_steps(runner);
	if (!runner->is_concluding)
		conclude_steps(runner);
}

struct error *sequence_run(const struct sequence *sequence, struct pool *pool)
{
	if (sequence->count == 1) { // no other thread need wake
		sequence->work(sequence->context, 0);
		sequence->conclude(sequence->context, 0);
		return NULL;
	}

	AUTO(free) struct step *steps = memory_new(sequence->window, sizeof(*steps));
	if (!steps)
		return error_no_memory();

	struct runner runner = { .sequence = sequence,
				 .steps = steps,
				 .mutex = PTHREAD_MUTEX_INITIALIZER };
	task_group_begin(&runner.group, pool);
	pthread_mutex_lock(&runner.mutex);
	begin_steps(&runner);
	pthread_mutex_unlock(&runner.mutex);
	task_group_wait(&runner.group, 0);
	return NULL;
}
