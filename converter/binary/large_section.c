#include "binary/large_section.h"

#include <isa-l/igzip_lib.h>
#include <unistd.h>
#include <zstd.h>

#include "base/io.h"
#include "base/memory.h"
#include "binary/inflate.h"

enum {
	LARGE_SECTION_SIZE = 32 << 20,
	// Real DWARF shrinks to a tenth or so. What claims far more is not worth a disk's space.
	MAX_RATIO = 100,
	PIECE_SIZE = 256 << 10, // stays in the processor's cache until it is written
};

struct stream {
	struct inflate_state zlib;
	ZSTD_DStream *zstd; // NULL for zlib
	struct cursor in;
	bool has_ended;
	size_t made;
	uint8_t piece[PIECE_SIZE];
};

static bool next_zlib_piece(struct stream *stream)
{
	struct inflate_state *state = &stream->zlib;

	state->next_in = (uint8_t *)stream->in.at;
	state->avail_in = (uint32_t)MIN(stream->in.left, UINT32_MAX);
	state->next_out = stream->piece;
	state->avail_out = PIECE_SIZE;
	if (isal_inflate(state) != ISAL_DECOMP_OK)
		return false;
	cursor_skip(&stream->in, (uint64_t)(state->next_in - stream->in.at));
	stream->made = PIECE_SIZE - state->avail_out;
	stream->has_ended = state->block_state == ISAL_BLOCK_FINISH;
	return stream->made || stream->has_ended;
}

// lld writes a frame for each megabyte.
static bool next_zstd_piece(struct stream *stream)
{
	ZSTD_inBuffer in = { stream->in.at, stream->in.left, 0 };
	ZSTD_outBuffer out = { stream->piece, PIECE_SIZE, 0 };
	const size_t wanted = ZSTD_decompressStream(stream->zstd, &out, &in);

	cursor_skip(&stream->in, in.pos);
	stream->made = out.pos;
	stream->has_ended = !wanted && !stream->in.left;
	return !ZSTD_isError(wanted) && (in.pos || out.pos);
}

static bool write_pieces(const struct elf_file *file, struct stream *stream, uint64_t size, int fd)
{
	for (const uint8_t *resident = stream->in.at; !stream->has_ended; size -= stream->made) {
		if (!(stream->zstd ? next_zstd_piece : next_zlib_piece)(stream) ||
		    stream->made > size || io_write(fd, stream->piece, stream->made))
			return false;

		const struct span passed = { resident, (size_t)(stream->in.at - resident) };
		if (passed.size >= 2 * (size_t)RESIDENCY_UNIT) {
			elf_file_evict(file, passed);
			resident = stream->in.at;
		}
	}
	return !size;
}

struct mapped_file *large_section_inflate(const struct elf_file *file, uint32_t format,
					  struct span packed, uint64_t size)
{
	if (size < LARGE_SECTION_SIZE || size > MAX_INFLATED_SECTION_SIZE ||
	    size / MAX_RATIO > packed.size)
		return NULL;

	AUTO(free) struct stream *stream = memory_new(1, sizeof(*stream));
	AUTO(free) struct mapped_file *spill = memory_new(1, sizeof(*spill));
	int fd;
	if (!stream || !spill || io_open_temporary(&fd))
		return NULL;

	stream->in = cursor_over(packed, false);
	isal_inflate_init(&stream->zlib);
	stream->zlib.crc_flag = ISAL_ZLIB;
	stream->zstd = format == PACKED_ZSTD ? ZSTD_createDStream() : NULL;

	const bool is_mapped = (format == PACKED_ZLIB || stream->zstd) &&
			       write_pieces(file, stream, size, fd) &&
			       !mapped_file_from_descriptor(fd, spill);
	ZSTD_freeDStream(stream->zstd);
	close(fd);
	return is_mapped ? TAKE(spill) : NULL;
}
