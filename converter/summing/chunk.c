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
		evict(chunk, chunk->is_out_of_turn);
	if (chunk->spill)
		spill_discard(chunk->spill, &chunk->spilled);
	block_drop(chunk->block);
	for (size_t i = 0; i < chunk->notes.count; i++)
		sample_note_free(chunk->notes.items[i].note);
	free(chunk->notes.items);
	*chunk = (struct chunk){ 0 };
}
