#include "perfdata/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "base/io.h"

enum {
	PACKING_LEVEL = 1
};

DEFINE_AUTO(block_drop, struct block)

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

	int problem = io_write(spill->fd, stored.data, stored.size);
	if (problem)
		return error_temporary_file(problem);
	*ret = (struct spilled){ spill->size, stored.size, bytes.size };
	spill->size += stored.size;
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
	fallocate(spill->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)place->offset,
		  (off_t)place->stored_size);
}

void spill_close(struct spill *spill)
{
	if (spill->is_open)
		close(spill->fd);
	ZSTD_freeCCtx(spill->zstd);
}
