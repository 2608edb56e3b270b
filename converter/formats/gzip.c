// A member (RFC 1952) that is made piecewise:
//
//     | header | blocks of piece 0 | blocks of piece 1 | ... | empty last block | CRC-32 | size |
//
// Each piece is deflated on its own, so it refers to nothing before it, and is flushed to a whole
// byte without being marked as the last. libdeflate cannot end a piece that way; zlib can.
#include "formats/gzip.h"

#include <libdeflate.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/buffer.h"
#include "base/io.h"

enum {
	LEVEL = 1,
	ZLIB_MEMORY_LEVEL = 8, // its default
};

struct gzip_piece {
	uint8_t *bytes; // deflated if the method is GZIP_PIECEWISE
	size_t size, plain_size;
	uint32_t plain_crc; // only if they are deflated
};

bool gzip_init(struct gzip *gzip, enum gzip_method method, size_t piece_count)
{
	struct gzip_piece *pieces = memory_new(piece_count, sizeof(*pieces));

	*gzip = (struct gzip){ method, pieces, pieces ? piece_count : 0 };
	return pieces;
}

void gzip_release(struct gzip *gzip)
{
	for (size_t i = 0; i < gzip->piece_count; i++)
		free(gzip->pieces[i].bytes);
	free(gzip->pieces);
}

// False when memory ran out.
static bool deflate_and_flush(struct span plain, struct buffer *out)
{
	z_stream stream = { .next_in = plain.data, .avail_in = (uInt)plain.size };

	// A negative number of window bits asks for blocks alone, without header or checksum.
	if (deflateInit2(&stream, LEVEL, Z_DEFLATED, -MAX_WBITS, ZLIB_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK) {
		memory_note_failure();
		return false;
	}

	bool is_flushed = false;
	while (!is_flushed && ARRAY_RESERVE(out, out->count + plain.size / 2 + 64) && out->items) {
		stream.next_out = out->items + out->count;
		stream.avail_out = (uInt)(out->capacity - out->count);
		deflate(&stream, Z_SYNC_FLUSH);
		out->count = out->capacity - stream.avail_out;
		is_flushed = stream.avail_out > 0; // it is complete once it leaves room unused
	}
	deflateEnd(&stream);
	return is_flushed;
}

static struct gzip_piece deflate_piece(struct span plain)
{
	SCOPED(buffer_release) struct buffer deflated = { 0 };
	// A copy, since the buffer's spare room would add up over thousands of pieces.
	uint8_t *bytes =
		deflate_and_flush(plain, &deflated) ? memory_new_raw(deflated.count, 1) : NULL;

	if (!bytes)
		return (struct gzip_piece){ 0 };
	return (struct gzip_piece){
		.bytes = memcpy(bytes, deflated.items, deflated.count),
		.size = deflated.count,
		.plain_size = plain.size,
		.plain_crc = libdeflate_crc32(0, plain.data, plain.size),
	};
}

void gzip_put(struct gzip *gzip, size_t index, uint8_t *bytes, size_t size)
{
	if (gzip->method == GZIP_PIECEWISE) {
		gzip->pieces[index] = deflate_piece((struct span){ bytes, size });
		free(bytes);
	} else {
		gzip->pieces[index] =
			(struct gzip_piece){ .bytes = bytes, .size = size, .plain_size = size };
	}
}

static struct error *write_bytes(int fd, const void *bytes, size_t size)
{
	int problem = io_write(fd, bytes, size);

	return problem ? error_system(problem, "cannot write") : NULL;
}

static struct error *write_piecewise(const struct gzip *gzip, size_t plain_size, int fd)
{
	// Deflate; no flags or time; the fastest level; an unknown system. libdeflate's is the
	// same.
	static const uint8_t header[] = { 0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 4, 0xff };
	// The last block has fixed codes, and holds only the code that ends it (RFC 1951, 3.2.6).
	struct {
		uint8_t last_block[2], crc[4], size[4];
	} ending = { .last_block = { 3, 0 } };
	uLong crc = 0;

	TRY(write_bytes(fd, header, sizeof(header)));
	for (size_t i = 0; i < gzip->piece_count; i++) {
		const struct gzip_piece *piece = &gzip->pieces[i];
		TRY(write_bytes(fd, piece->bytes, piece->size));
		crc = crc32_combine(crc, piece->plain_crc, (z_off_t)piece->plain_size);
	}
	for (unsigned i = 0; i < sizeof(uint32_t); i++) { // least significant first
		ending.crc[i] = (uint8_t)(crc >> 8 * i);
		ending.size[i] = (uint8_t)(plain_size >> 8 * i);
	}
	return write_bytes(fd, &ending, sizeof(ending));
}

// NULL when memory ran out.
static uint8_t *join_pieces(struct gzip *gzip, size_t plain_size)
{
	uint8_t *joined = memory_new_raw(plain_size, 1), *end = joined;

	for (size_t i = 0; joined && i < gzip->piece_count; i++) {
		struct gzip_piece *piece = &gzip->pieces[i];
		end = mempcpy(end, piece->bytes, piece->size);
		free(TAKE(piece->bytes));
	}
	return joined;
}

DEFINE_AUTO(libdeflate_free_compressor, struct libdeflate_compressor)

static struct error *write_whole(struct gzip *gzip, size_t plain_size, int fd)
{
	AUTO(free) uint8_t *plain = join_pieces(gzip, plain_size);
	AUTO(libdeflate_free_compressor)
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
	size_t room = libdeflate_gzip_compress_bound(compressor, plain_size);
	AUTO(free) uint8_t *member = memory_new_raw(room, 1);
	if (!plain || !compressor || !member)
		return error_no_memory();

	return write_bytes(fd, member,
			   libdeflate_gzip_compress(compressor, plain, plain_size, member, room));
}

struct error *gzip_write(struct gzip *gzip, int fd)
{
	size_t plain_size = 0;

	for (size_t i = 0; i < gzip->piece_count; i++) {
		if (!gzip->pieces[i].bytes)
			return error_no_memory();
		plain_size += gzip->pieces[i].plain_size;
	}
	return gzip->method == GZIP_PIECEWISE ? write_piecewise(gzip, plain_size, fd)
					      : write_whole(gzip, plain_size, fd);
}
