#include "summing/dispatcher.h"

#include "base/lock.h"
#include "base/memory.h"

enum {
	MAX_WORKERS = 16, // each costs memory, and one scanner has to feed them all
	JOBS_AHEAD = 12,  // for each other worker
	MAX_JOBS_AHEAD = 2 * MAX_WORKERS,

	// For all workers together. Once a profile has proved larger than the first, keeping much
	// of it a second time would gain nothing.
	TALLY_BUDGET = 96 << 20,
	TALLY_BUDGET_ONCE_OUTGROWN = 32 << 20,
	SMALLEST_TALLY_SHARE = 4 << 20,
	CACHE_BUDGET = 256 << 20, // for frames and unwind rules

	EPOCH_SIZE = 64 << 20, // see joining/joiner.h; 8,000 samples with the usual dump
	JOINED_NOTES_PER_JOB = 256,
};

struct job {
	struct task task;
	struct dispatcher *dispatcher;
	uint64_t sequence, epoch;
	bool expects_no_cuts;
	struct chunk chunk;
	struct note_list notes; // if there are any, the chunk is empty
};

void dispatcher_init(struct dispatcher *dispatcher, const struct sum_context *context,
		     struct pool *pool)
{
	*dispatcher = (struct dispatcher){ .context = context };
	pthread_mutex_init(&dispatcher->mutex, NULL);
	pthread_mutex_init(&dispatcher->common_mutex, NULL);
	joiner_init(&dispatcher->joiner);
	task_group_begin(&dispatcher->jobs, pool);
	dispatcher->jobs.width = MIN(pool_threads(pool), MAX_WORKERS);
}

DEFINE_AUTO(worker_free, struct worker)

// NULL when memory ran out.
static struct worker *borrow_worker(struct dispatcher *dispatcher)
{
	LOCK_SCOPE(&dispatcher->mutex);
	struct worker_list *idle = &dispatcher->idle;

	return idle->count ? idle->items[--idle->count] : worker_new(dispatcher->context);
}

// Clears `*worker` if it has taken it.
static struct error *return_worker(struct dispatcher *dispatcher, struct worker **worker)
{
	LOCK_SCOPE(&dispatcher->mutex);

	return ARRAY_PUSH(&dispatcher->idle, TAKE(*worker)) ? NULL : error_no_memory();
}

static struct error *pour_into_common(struct dispatcher *dispatcher, struct worker *worker)
{
	AUTO(tally_free) struct tally *part = worker_take_tally(worker);
	LOCK_SCOPE(&dispatcher->common_mutex);

	if (!dispatcher->common)
		dispatcher->common = tally_new(tally_value_size(dispatcher->context));
	dispatcher->has_common = true;
	return dispatcher->common && tally_absorb(dispatcher->common, part) ? NULL
									    : error_no_memory();
}

// While no stack has been cut lately, only a chunk that has one is worth remembering.
static void hand_over_sightings(const struct job *job, struct worker *worker)
{
	AUTO(sightings_free) struct sightings *sightings = worker_take_sightings(worker);

	if (sightings && (sightings->has_cut || !job->expects_no_cuts))
		joiner_add(&job->dispatcher->joiner, TAKE(sightings), job->epoch);
}

static struct error *run_with_worker(struct job *job)
{
	struct dispatcher *dispatcher = job->dispatcher;
	const size_t width = dispatcher->jobs.width;
	AUTO(worker_free) struct worker *worker = borrow_worker(dispatcher);
	if (!worker)
		return error_no_memory();

	if (job->notes.count) {
		TRY(worker_sum_notes(worker, &job->notes, job->sequence));
	} else {
		TRY(chunk_load(&job->chunk));
		TRY(worker_sum_chunk(worker, &job->chunk, job->sequence));
	}
	hand_over_sightings(job, worker);
	if (width == 1) // nothing is held twice
		return return_worker(dispatcher, &worker);

	const size_t budget = dispatcher->has_common ? TALLY_BUDGET_ONCE_OUTGROWN : TALLY_BUDGET;
	const bool has_large_cache = worker_cache_memory(worker) > CACHE_BUDGET / width;
	if (has_large_cache ||
	    worker_tally_memory(worker) > MAX(budget / width, SMALLEST_TALLY_SHARE))
		TRY(pour_into_common(dispatcher, worker));
	return has_large_cache ? NULL : return_worker(dispatcher, &worker);
}

static void run_job(struct task *task)
{
	AUTO(free) struct job *job = CONTAINER_OF(task, struct job, task);
	struct dispatcher *dispatcher = job->dispatcher;
	AUTO(error_free) struct error *err = dispatcher->is_abandoned ? NULL : run_with_worker(job);

	chunk_release(&job->chunk);
	note_list_release(&job->notes);
	dispatcher->unfinished_jobs[job->epoch % 2]--;
	if (!err)
		return;

	LOCK_SCOPE(&dispatcher->mutex);
	if (!dispatcher->failure)
		dispatcher->failure = TAKE(err);
}

static struct error *submit(struct dispatcher *dispatcher, struct job model)
{
	struct job *job = memory_copy(&model, sizeof(model));
	if (!job)
		return error_no_memory();

	job->task.run = run_job;
	job->dispatcher = dispatcher;
	job->epoch = dispatcher->epoch;
	job->expects_no_cuts = dispatcher->expects_no_cuts;
	dispatcher->unfinished_jobs[job->epoch % 2]++;
	dispatcher->sequence = job->sequence;
	task_group_submit(&dispatcher->jobs, &job->task);
	return NULL;
}

static struct error *submit_joined(struct dispatcher *dispatcher)
{
	if (!dispatcher->joined.count)
		return NULL;
	TRY(dispatcher_add_notes(dispatcher, &dispatcher->joined, dispatcher->sequence));
	return dispatcher_catch_up(dispatcher, 0);
}

static struct error *take_joined(void *context, struct sample_note *note)
{
	struct dispatcher *dispatcher = context;

	note_list_add(&dispatcher->joined, note);
	return dispatcher->joined.count < JOINED_NOTES_PER_JOB ? NULL : submit_joined(dispatcher);
}

// Then deep stacks are to be expected, and the few witnesses of them are precious.
static bool has_largest_dump(const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->event_count; i++) {
		if (catalog->events[i].attr->stack_dump_size >= LARGEST_DUMP)
			return true;
	}
	return false;
}

// The joiner is one epoch behind, so the jobs that it needs are nearly always done.
static struct error *end_epoch(struct dispatcher *dispatcher)
{
	dispatcher->epoch++;
	dispatcher->epoch_size = 0;
	if (dispatcher->epoch < 2)
		return NULL;
	if (dispatcher->unfinished_jobs[dispatcher->epoch % 2])
		TRY(dispatcher_drain(dispatcher));
	TRY(joiner_end_epoch(&dispatcher->joiner, dispatcher->epoch - 2,
			     (struct note_taker){ take_joined, dispatcher }));
	dispatcher->expects_no_cuts = joiner_is_idle(&dispatcher->joiner) &&
				      !has_largest_dump(&dispatcher->context->catalog);
	return submit_joined(dispatcher);
}

struct error *dispatcher_add_chunk(struct dispatcher *dispatcher, struct chunk *chunk,
				   uint64_t sequence)
{
	dispatcher->epoch_size += chunk->bytes.size;
	TRY(submit(dispatcher, (struct job){ .sequence = sequence, .chunk = *chunk }));
	*chunk = (struct chunk){ 0 };
	return dispatcher->epoch_size >= EPOCH_SIZE ? end_epoch(dispatcher) : NULL;
}

struct error *dispatcher_add_notes(struct dispatcher *dispatcher, struct note_list *notes,
				   uint64_t sequence)
{
	TRY(submit(dispatcher, (struct job){ .sequence = sequence, .notes = *notes }));
	*notes = (struct note_list){ 0 };
	return NULL;
}

static struct error *wait_for_jobs(struct dispatcher *dispatcher, size_t allowed)
{
	task_group_wait(&dispatcher->jobs, allowed);

	LOCK_SCOPE(&dispatcher->mutex);
	return TAKE(dispatcher->failure);
}

struct error *dispatcher_catch_up(struct dispatcher *dispatcher, size_t spare_memory)
{
	const size_t others = dispatcher->jobs.width - 1;
	const size_t ample = MIN(JOBS_AHEAD * others, MAX_JOBS_AHEAD);

	return wait_for_jobs(dispatcher, MAX(MIN(spare_memory / BLOCK_SIZE, ample), 2 * others));
}

struct error *dispatcher_drain(struct dispatcher *dispatcher)
{
	return wait_for_jobs(dispatcher, 0);
}

struct error *dispatcher_finish_joins(struct dispatcher *dispatcher)
{
	TRY(dispatcher_drain(dispatcher));
	TRY(joiner_flush(&dispatcher->joiner, (struct note_taker){ take_joined, dispatcher }));
	return submit_joined(dispatcher);
}

struct error *dispatcher_forget_views(struct dispatcher *dispatcher, struct timeline *timeline)
{
	TRY(dispatcher_drain(dispatcher));
	joiner_keep(&dispatcher->joiner, timeline);
	for (size_t i = 0; i < dispatcher->idle.count; i++)
		worker_forget_views(dispatcher->idle.items[i]);
	return NULL;
}

// Takes the tally, which may be NULL.
static struct error *keep_tally(struct dispatcher *dispatcher, struct tally *taken)
{
	AUTO(tally_free) struct tally *tally = taken;

	if (!tally)
		return NULL;
	tally_freeze(tally);
	return ARRAY_PUSH(&dispatcher->finished, TAKE(tally)) ? NULL : error_no_memory();
}

static struct error *finish_tallies(struct dispatcher *dispatcher)
{
	TRY(dispatcher_drain(dispatcher));
	for (size_t i = 0; i < dispatcher->idle.count; i++)
		TRY(keep_tally(dispatcher, worker_take_tally(dispatcher->idle.items[i])));
	dispatcher->has_common = false;
	return keep_tally(dispatcher, TAKE(dispatcher->common));
}

static void free_workers(struct dispatcher *dispatcher)
{
	while (dispatcher->idle.count)
		worker_free(dispatcher->idle.items[--dispatcher->idle.count]);
}

struct error *dispatcher_dismiss_workers(struct dispatcher *dispatcher)
{
	TRY(finish_tallies(dispatcher));
	free_workers(dispatcher);
	return NULL;
}

struct error *dispatcher_take_tallies(struct dispatcher *dispatcher, struct tally_list *ret)
{
	TRY(finish_tallies(dispatcher));
	*ret = dispatcher->finished;
	dispatcher->finished = (struct tally_list){ 0 };
	return NULL;
}

void dispatcher_release(struct dispatcher *dispatcher)
{
	dispatcher->is_abandoned = true;
	error_free(dispatcher_drain(dispatcher));
	free_workers(dispatcher);
	free(dispatcher->idle.items);
	note_list_release(&dispatcher->joined);
	joiner_release(&dispatcher->joiner);
	tally_free(dispatcher->common);
	tally_list_release(&dispatcher->finished);
	pthread_mutex_destroy(&dispatcher->common_mutex);
	pthread_mutex_destroy(&dispatcher->mutex);
}
