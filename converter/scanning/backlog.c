#include "scanning/backlog.h"

#include "perfdata/reader.h"

enum {
	STAGE_SHIFT = 62 // in a rank; positions and so the ranks of changes stay below it
};

void waiting_chunk_free(struct waiting_chunk *waiting)
{
	if (waiting)
		chunk_release(&waiting->chunk);
	free(waiting);
}

static uint64_t due_time(const struct waiting_chunk *waiting)
{
	const struct held_changes *changes = &waiting->changes;

	if (waiting->stage == STAGE_SUM)
		return MAX(waiting->times.last, waiting->held_until);
	if (changes->start == changes->end)
		return waiting->times.first;
	return waiting->sample_count ? MIN(changes->earliest, waiting->times.first)
				     : changes->earliest;
}

// A buffer stays whole for as long as any chunk holds it.
static size_t cost_of(const struct chunk *chunk)
{
	if (chunk->block->file)
		return chunk->bytes.size;
	return chunk->block->waiting_chunks ? 0 : BLOCK_SIZE;
}

struct error *backlog_add(struct backlog *backlog, struct waiting_chunk **added)
{
	struct waiting_chunk *waiting = *added;
	struct chunk *chunk = &waiting->chunk;
	const uint64_t rank = (uint64_t)waiting->stage << STAGE_SHIFT | waiting->position;

	if (!time_queue_push(&backlog->queue,
			     (struct timed_item){ due_time(waiting), rank, waiting }))
		return error_no_memory();
	*added = NULL;
	if (!chunk->block || cost_of(chunk) > backlog_spare(backlog))
		return chunk_unload(chunk, &backlog->spill);

	backlog->resident_size += cost_of(chunk);
	chunk->block->waiting_chunks++;
	waiting->is_resident = true;
	return NULL;
}

struct waiting_chunk *backlog_take(struct backlog *backlog)
{
	struct waiting_chunk *waiting = time_queue_pop(&backlog->queue);

	if (waiting->is_resident) {
		waiting->is_resident = false;
		waiting->chunk.block->waiting_chunks--;
		backlog->resident_size -= cost_of(&waiting->chunk);
	}
	return waiting;
}

size_t backlog_spare(const struct backlog *backlog)
{
	return RESIDENT_BUDGET - backlog->resident_size;
}

void backlog_release(struct backlog *backlog)
{
	while (backlog->queue.count)
		waiting_chunk_free(backlog_take(backlog));
	time_queue_release(&backlog->queue);
	spill_close(&backlog->spill);
}
