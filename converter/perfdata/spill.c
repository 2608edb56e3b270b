#include "perfdata/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "base/io.h"
#include "base/memory.h"

enum {
	PACKING_LEVEL = 1,
	SEGMENT_SIZE = 16 * BLOCK_SIZE,
};

struct spill_segment {
	uint64_t offset;
	atomic_size_t users; // what is in it, and the writer while that fills it
	atomic_bool is_free;
};

DEFINE_AUTO(block_drop, struct block)

static void leave_segment(const struct spill *spill, struct spill_segment *segment)
{
	if (!segment || --segment->users)
		return;
	fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)segment->offset,
		  SEGMENT_SIZE);
	segment->is_free = true;
}

// NULL when memory ran out.
static struct spill_segment *claim_segment(struct spill *spill)
{
	size_t index = 0;

	while (index < spill->segments.count && !spill->segments.items[index]->is_free)
		index++;
	if (index == spill->segments.count) {
		AUTO(free) struct spill_segment *added = memory_new(1, sizeof(*added));
		if (!added || !ARRAY_PUSH(&spill->segments, TAKE(added)))
			return NULL;
	}

	struct spill_segment *segment = spill->segments.items[index];
	*segment = (struct spill_segment){ (uint64_t)index * SEGMENT_SIZE, .users = 1 };
	return segment;
}

struct error *spill_write(struct spill *spill, struct span bytes, bool should_pack,
			  struct spilled *ret)
{
	AUTO(block_drop) struct block *packed = should_pack ? block_new(spill->pool) : NULL;
	struct span stored = bytes;

	if (!spill->is_open) {
		int problem = io_open_temporary(&spill->fd);
		if (problem)
			return error_temporary_file(problem);
		spill->is_open = true;
	}
	if (packed && !spill->zstd)
		spill->zstd = ZSTD_createCCtx();
	if (packed && spill->zstd) {
		size_t size = ZSTD_compressCCtx(spill->zstd, packed->data, BLOCK_SIZE, bytes.data,
						bytes.size, PACKING_LEVEL);
		if (!ZSTD_isError(size) && size < bytes.size)
			stored = (struct span){ packed->data, size };
	}
	if (!spill->filling || spill->filled + stored.size > SEGMENT_SIZE) {
		leave_segment(spill, spill->filling);
		spill->filling = claim_segment(spill);
		spill->filled = 0;
		if (!spill->filling)
			return error_no_memory();
		if (lseek(spill->fd, (off_t)spill->filling->offset, SEEK_SET) < 0)
			return error_temporary_file(errno);
	}

	int problem = io_write(spill->fd, stored.data, stored.size);
	if (problem)
		return error_temporary_file(problem);
	*ret = (struct spilled){ spill->filling, spill->filling->offset + spill->filled,
				 stored.size, bytes.size };
	spill->filling->users++;
	spill->filled += stored.size;
	return NULL;
}

struct error *spill_read(const struct spill *spill, const struct spilled *place, struct block **ret)
{
	AUTO(block_drop) struct block *stored = block_new(spill->pool);
	if (!stored)
		return error_no_memory();

	ssize_t got = pread(spill->fd, stored->data, place->stored_size, (off_t)place->offset);
	if (got != (ssize_t)place->stored_size)
		return error_temporary_file(got < 0 ? errno : EIO);
	if (place->stored_size == place->size) {
		*ret = TAKE(stored);
		return NULL;
	}

	AUTO(block_drop) struct block *unpacked = block_new(spill->pool);
	if (!unpacked || ZSTD_decompress(unpacked->data, BLOCK_SIZE, stored->data,
					 place->stored_size) != place->size)
		return error_no_memory();
	*ret = TAKE(unpacked);
	return NULL;
}

void spill_discard(const struct spill *spill, const struct spilled *place)
{
	leave_segment(spill, place->segment);
}

void spill_close(struct spill *spill)
{
	if (spill->is_open)
		close(spill->fd);
	for (size_t i = 0; i < spill->segments.count; i++)
		free(spill->segments.items[i]);
	free(spill->segments.items);
	ZSTD_freeCCtx(spill->zstd);
}
