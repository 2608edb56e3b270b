#include "convert/dispatcher.h"

#include "base/lock.h"
#include "base/memory.h"

// For each other thread.
enum {
	CHUNKS_AHEAD = 12
};

void dispatcher_init(struct dispatcher *dispatcher, struct conversion *conversion)
{
	*dispatcher = (struct dispatcher){ .conversion = conversion };
	pthread_mutex_init(&dispatcher->mutex, NULL);
	task_group_begin(&dispatcher->running, conversion->converter->pool);
}

// Whole units go, or their neighbours would bring them back piecemeal. The last is left to the next
// chunk if that is still to come.
static void evict(const struct chunk *chunk, bool includes_last_unit)
{
	const struct span file = chunk->block->file->bytes;
	size_t start = (size_t)(chunk->bytes.data - file.data), end = start + chunk->bytes.size;

	start -= start % RESIDENCY_UNIT;
	end -= end % RESIDENCY_UNIT;
	if (includes_last_unit)
		end = MIN(end + RESIDENCY_UNIT, file.size);
	mapped_file_evict(chunk->block->file, (struct span){ file.data + start, end - start });
}

void chunk_free(struct chunk *chunk)
{
	if (!chunk)
		return;
	if (chunk->block && chunk->block->file)
		evict(chunk, chunk->is_out_of_turn);
	if (chunk->spilled.size)
		spill_discard(&chunk->dispatcher->spill, &chunk->spilled);
	block_drop(chunk->block);
	for (size_t i = 0; i < chunk->notes.count; i++)
		sample_note_free(chunk->notes.items[i].note);
	free(chunk->notes.items);
	free(chunk);
}

DEFINE_AUTO(chunk_free, struct chunk)

struct tally *dispatcher_borrow_tally(struct dispatcher *dispatcher)
{
	LOCK_SCOPE(&dispatcher->mutex);
	struct tally *tally = dispatcher->idle;

	if (tally) {
		dispatcher->idle = tally->next_idle;
		return tally;
	}
	tally = tally_new(dispatcher->conversion);
	if (tally && !ARRAY_PUSH(&dispatcher->tallies, tally))
		tally_free(TAKE(tally));
	return tally;
}

void dispatcher_return_tally(struct dispatcher *dispatcher, struct tally *tally)
{
	LOCK_SCOPE(&dispatcher->mutex);

	tally->next_idle = dispatcher->idle;
	dispatcher->idle = tally;
}

void dispatcher_retire_tallies(struct dispatcher *dispatcher)
{
	dispatcher->idle = NULL;
}

static struct error *load(struct chunk *chunk)
{
	struct dispatcher *dispatcher = chunk->dispatcher;

	if (chunk->bytes.data)
		return NULL;
	TRY(spill_read(&dispatcher->spill, &dispatcher->conversion->reader.blocks, &chunk->spilled,
		       &chunk->block));
	chunk->bytes = (struct span){ chunk->block->data, chunk->spilled.size };
	return NULL;
}

static struct error *work_on(struct chunk *chunk)
{
	TRY(load(chunk));

	struct tally *tally = dispatcher_borrow_tally(chunk->dispatcher);
	if (!tally)
		return error_no_memory();
	tally_add_chunk(tally, chunk);
	dispatcher_return_tally(chunk->dispatcher, tally);
	return NULL;
}

static void run_chunk(struct task *task)
{
	AUTO(chunk_free) struct chunk *chunk = CONTAINER_OF(task, struct chunk, task);
	struct dispatcher *dispatcher = chunk->dispatcher;
	AUTO(error_free)
	struct error *err = dispatcher->conversion->is_abandoned ? NULL : work_on(chunk);
	if (!err)
		return;

	LOCK_SCOPE(&dispatcher->mutex);
	if (!dispatcher->failure)
		dispatcher->failure = TAKE(err);
}

static void submit(struct chunk *chunk)
{
	chunk->sequence = timeline_publish(&chunk->dispatcher->conversion->timeline);
	chunk->task.run = run_chunk;
	task_group_submit(&chunk->dispatcher->running, &chunk->task);
}

static void submit_straggler(struct sample_note *note)
{
	submit(note->owner);
}

// A sleeping task may keep its sample waiting for ever. So that it holds up no others, the sample
// is copied into a chunk of its own.
static struct error *extract_straggler(struct chunk *chunk, struct chunk_note *entry)
{
	struct record record;

	TRY(load(chunk));
	struct span rest = { chunk->bytes.data + entry->offset, chunk->bytes.size - entry->offset };
	bool is_whole = record_parse(
		rest, conversion_recording(chunk->dispatcher->conversion)->big_endian, &record);
	struct span bytes = is_whole ? record_bytes(&record) : rest; // the file may have changed
	AUTO(chunk_free) struct chunk *straggler = memory_new(1, sizeof(*straggler) + bytes.size);
	if (!straggler || !ARRAY_PUSH(&straggler->notes, (struct chunk_note){ 0, entry->note }))
		return error_no_memory();

	straggler->bytes =
		(struct span){ memcpy(straggler + 1, bytes.data, bytes.size), bytes.size };
	straggler->part = chunk->part;
	straggler->offset = chunk->offset + (chunk->was_compressed ? 0 : entry->offset);
	straggler->place = chunk->place + entry->offset;
	straggler->untimed_time = chunk->untimed_time;
	straggler->dispatcher = chunk->dispatcher;
	entry->note->on_ready = submit_straggler;
	entry->note->owner = TAKE(straggler);
	entry->note = NULL;
	return NULL;
}

static struct error *take_failure(struct dispatcher *dispatcher)
{
	LOCK_SCOPE(&dispatcher->mutex);

	return TAKE(dispatcher->failure);
}

// The scanner runs only far enough ahead to keep the others busy, and otherwise works like them.
static struct error *keep_to_budget(struct dispatcher *dispatcher)
{
	size_t spare = RESIDENT_BUDGET - MIN(dispatcher->waiting_cost, RESIDENT_BUDGET);
	size_t others = pool_threads(dispatcher->running.pool) - 1;

	task_group_wait(&dispatcher->running,
			MAX(MIN(spare / BLOCK_SIZE, CHUNKS_AHEAD * others), 2 * others));
	return take_failure(dispatcher);
}

static struct error *move_out_of_memory(struct dispatcher *dispatcher, struct chunk *chunk)
{
	if (chunk->block->file) {
		evict(chunk, false);
		return NULL;
	}
	TRY(spill_write(&dispatcher->spill, chunk->block->pool, chunk->bytes, chunk->was_compressed,
			&chunk->spilled));
	block_drop(TAKE(chunk->block));
	chunk->bytes = (struct span){ 0 };
	return NULL;
}

struct error *dispatcher_add(struct dispatcher *dispatcher, struct chunk **added)
{
	struct chunk *chunk = *added;
	const struct block *block = chunk->block;
	size_t cost = block->file			? chunk->bytes.size
		      : block == dispatcher->last_block ? 0
							: BLOCK_SIZE;

	chunk->dispatcher = dispatcher;
	if (!time_queue_push(&dispatcher->waiting, chunk->latest_time, chunk))
		return error_no_memory();
	*added = NULL;
	if (dispatcher->waiting_cost + cost > RESIDENT_BUDGET)
		return move_out_of_memory(dispatcher, chunk);
	chunk->cost = cost;
	dispatcher->waiting_cost += cost;
	dispatcher->last_block = block;
	return keep_to_budget(dispatcher);
}

struct error *dispatcher_advance(struct dispatcher *dispatcher, uint64_t time)
{
	for (struct chunk *chunk; (chunk = time_queue_peek(&dispatcher->waiting, time));) {
		for (size_t i = 0; i < chunk->notes.count; i++) {
			if (chunk->notes.items[i].note->waits)
				TRY(extract_straggler(chunk, &chunk->notes.items[i]));
		}
		time_queue_pop(&dispatcher->waiting, time);
		dispatcher->waiting_cost -= chunk->cost;
		chunk->is_out_of_turn = !reader_is_near(&dispatcher->conversion->reader,
							chunk->block, chunk->bytes);
		submit(chunk);
		TRY(keep_to_budget(dispatcher));
	}
	return NULL;
}

struct error *dispatcher_drain(struct dispatcher *dispatcher)
{
	task_group_wait(&dispatcher->running, 0);
	return take_failure(dispatcher);
}

void dispatcher_release(struct dispatcher *dispatcher)
{
	error_free(dispatcher_drain(dispatcher));
	for (struct chunk *chunk; (chunk = time_queue_pop(&dispatcher->waiting, UINT64_MAX));)
		chunk_free(chunk);
	time_queue_release(&dispatcher->waiting);
	for (size_t i = 0; i < dispatcher->tallies.count; i++)
		tally_free(dispatcher->tallies.items[i]);
	free(dispatcher->tallies.items);
	spill_close(&dispatcher->spill);
	pthread_mutex_destroy(&dispatcher->mutex);
}
