#include "summing/dispatcher.h"

#include "base/lock.h"
#include "base/memory.h"
#include "joining/callers.h"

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

	JOINED_NOTES_AT_ONCE = 64,
};

struct job {
	struct task task;
	struct dispatcher *dispatcher;
	uint64_t sequence;
	struct join_ticket ticket;
	struct sightings *sightings; // what it leaves for the joiner; may be NULL

	// It begins with one of these three.
	struct chunk chunk;
	struct note_list notes;
	struct witness_list witnesses;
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
	job->sightings = worker_take_sightings(worker);
	if (width == 1) // nothing is held twice
		return return_worker(dispatcher, &worker);

	const size_t budget = dispatcher->has_common ? TALLY_BUDGET_ONCE_OUTGROWN : TALLY_BUDGET;
	const bool has_large_cache = worker_cache_memory(worker) > CACHE_BUDGET / width;
	if (has_large_cache ||
	    worker_tally_memory(worker) > MAX(budget / width, SMALLEST_TALLY_SHARE))
		TRY(pour_into_common(dispatcher, worker));
	return has_large_cache ? NULL : return_worker(dispatcher, &worker);
}

static struct error *take_joined(void *context, struct sample_note *note)
{
	struct job *job = context;

	note_list_add(&job->notes, note);
	if (job->notes.count < JOINED_NOTES_AT_ONCE)
		return NULL;
	TRY(run_with_worker(job));
	note_list_release(&job->notes);
	return NULL;
}

// Joined samples have no dumps, so they leave no sightings.
static struct error *do_job(struct job *job)
{
	if (!job->witnesses.count)
		return run_with_worker(job);
	TRY(callers_complete(&job->witnesses, (struct note_taker){ take_joined, job }));
	return job->notes.count ? run_with_worker(job) : NULL;
}

static void run_job(struct task *task)
{
	AUTO(free) struct job *job = CONTAINER_OF(task, struct job, task);
	struct dispatcher *dispatcher = job->dispatcher;
	AUTO(error_free) struct error *err = dispatcher->is_abandoned ? NULL : do_job(job);

	chunk_release(&job->chunk);
	note_list_release(&job->notes);
	free(job->witnesses.items);
	joiner_end_job(&dispatcher->joiner, job->ticket, job->sightings);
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
	dispatcher->sequence = job->sequence;
	task_group_submit(&dispatcher->jobs, &job->task);
	return NULL;
}

static struct error *add_witnesses(void *context, struct witness_list *witnesses,
				   struct join_ticket ticket)
{
	struct dispatcher *dispatcher = context;

	TRY(submit(dispatcher, (struct job){ .sequence = dispatcher->sequence,
					     .ticket = ticket,
					     .witnesses = *witnesses }));
	*witnesses = (struct witness_list){ 0 };
	return NULL;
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

struct error *dispatcher_add_chunk(struct dispatcher *dispatcher, struct chunk *chunk,
				   uint64_t sequence)
{
	struct joiner *joiner = &dispatcher->joiner;

	dispatcher->is_scan_slow = chunk->was_compressed;
	TRY(submit(dispatcher, (struct job){ .sequence = sequence,
					     .ticket = joiner_begin_job(joiner, chunk->bytes.size),
					     .chunk = *chunk }));
	*chunk = (struct chunk){ 0 };
	if (!joiner_epoch_is_full(joiner))
		return NULL;
	if (joiner_awaits_jobs(joiner))
		TRY(dispatcher_drain(dispatcher));
	return joiner_end_epoch(joiner, has_largest_dump(&dispatcher->context->catalog),
				(struct thread_taker){ add_witnesses, dispatcher });
}

struct error *dispatcher_add_notes(struct dispatcher *dispatcher, struct note_list *notes,
				   uint64_t sequence)
{
	TRY(submit(dispatcher, (struct job){ .sequence = sequence,
					     .ticket = joiner_begin_job(&dispatcher->joiner, 0),
					     .notes = *notes }));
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
	const size_t for_each = dispatcher->is_scan_slow ? MAX_JOBS_AHEAD : JOBS_AHEAD;
	const size_t ample = MIN(for_each * others, MAX_JOBS_AHEAD);

	return wait_for_jobs(dispatcher, MAX(MIN(spare_memory / BLOCK_SIZE, ample), 2 * others));
}

struct error *dispatcher_drain(struct dispatcher *dispatcher)
{
	return wait_for_jobs(dispatcher, 0);
}

struct error *dispatcher_finish_joins(struct dispatcher *dispatcher)
{
	TRY(dispatcher_drain(dispatcher));
	TRY(joiner_flush(&dispatcher->joiner, (struct thread_taker){ add_witnesses, dispatcher }));
	TRY(dispatcher_drain(dispatcher));
	joiner_forget_old(&dispatcher->joiner);
	return NULL;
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
	joiner_release(&dispatcher->joiner);
	tally_free(dispatcher->common);
	tally_list_release(&dispatcher->finished);
	pthread_mutex_destroy(&dispatcher->common_mutex);
	pthread_mutex_destroy(&dispatcher->mutex);
}
