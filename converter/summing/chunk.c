#include "summing/chunk.h"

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

// Where the stretch of its file begins, in which the chunk does.
static size_t stretch_of(const struct chunk *chunk)
{
	return (size_t)(chunk->bytes.data - chunk->block->file->bytes.data) / STRETCH_SIZE *
	       STRETCH_SIZE;
}

static _Atomic unsigned *holders_of_stretch(const struct chunk *chunk)
{
	return &chunk->block->stretch_holders[stretch_of(chunk) / STRETCH_SIZE % COUNTED_STRETCHES];
}

void chunk_hold(const struct chunk *chunk)
{
	if (chunk->block->file)
		++*holders_of_stretch(chunk);
	else
		block_hold(chunk->block);
}

// The last chunk to leave a stretch evicts it.
static void leave_file(const struct chunk *chunk)
{
	const struct mapped_file *file = chunk->block->file;
	const size_t start = stretch_of(chunk), size = MIN(STRETCH_SIZE, file->bytes.size - start);

	if (!--*holders_of_stretch(chunk) && !chunk->is_out_of_turn)
		mapped_file_evict(file, (struct span){ file->bytes.data + start, size });
	if (chunk->is_out_of_turn)
		evict(chunk, true);
}

struct error *chunk_load(struct chunk *chunk)
{
	struct block *block = chunk->block;

	if (block)
		return NULL;
	TRY(spill_read(chunk->spill, &chunk->spilled, &block));
	chunk->block = block;
	chunk->bytes.data = block->data;
	return NULL;
}

struct error *chunk_unload(struct chunk *chunk, struct spill *spill)
{
	if (chunk->block && chunk->block->file) {
		evict(chunk, false);
		return NULL;
	}
	if (!chunk->spill)
		TRY(spill_write(spill, chunk->bytes, chunk->was_compressed, &chunk->spilled));
	chunk->spill = spill;
	block_drop(TAKE(chunk->block));
	chunk->bytes.data = NULL;
	return NULL;
}

void chunk_release(struct chunk *chunk)
{
	if (chunk->block && chunk->block->file)
		leave_file(chunk);
	if (chunk->spill)
		spill_discard(chunk->spill, &chunk->spilled);
	block_drop(chunk->block);
	for (size_t i = 0; i < chunk->notes.count; i++)
		sample_note_free(chunk->notes.items[i].note);
	free(chunk->notes.items);
	*chunk = (struct chunk){ 0 };
}
