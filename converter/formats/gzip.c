// A member (RFC 1952) that is made piecewise:
//
//     | header | blocks of piece 0 | blocks of piece 1 | ... | empty last block | CRC-32 | size |
//
// Each piece is deflated on its own, so it refers to nothing before it, and is flushed to a whole
// byte without being marked as the last. libdeflate cannot end a piece that way, and zlib
// is several times slower than ISA-L.
#include "formats/gzip.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/io.h"
#include "base/memory.h"

enum {
	LEVEL = 1,
	LEAD_SIZE = 8,
};

struct gzip_piece {
	uint8_t *bytes;
	size_t size, plain_size;
	uint32_t plain_crc;
};

struct deflater {
	struct isal_zstream stream;
	_Alignas(16) uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

bool gzip_init(struct gzip *gzip, size_t piece_count)
{
	struct gzip_piece *pieces = memory_new(piece_count, sizeof(*pieces));

	*gzip = (struct gzip){ pieces, pieces ? piece_count : 0 };
	return pieces;
}

void gzip_release(struct gzip *gzip)
{
	for (size_t i = 0; i < gzip->piece_count; i++)
		free(gzip->pieces[i].bytes);
	free(gzip->pieces);
}

// RFC 1951, 3.2.4
static bool store(struct span plain, struct buffer *out)
{
	const uint8_t header[] = { 0, (uint8_t)plain.size, 0, (uint8_t)~plain.size, 0xff };

	return buffer_append(out, header, sizeof(header)) &&
	       buffer_append(out, plain.data, plain.size);
}

// At the very start of a stream, ISA-L 2.30 hashes its own address in place of some input, and then
// about one piece in 8,000 comes out differently from run to run. With a dictionary it does not. So
// the first few bytes are stored as they are, and serve as one. False when memory ran out.
static bool deflate_and_flush(struct span plain, struct buffer *out)
{
	const size_t lead = MIN(plain.size, LEAD_SIZE);
	AUTO(free) struct deflater *deflater = memory_new_raw(1, sizeof(*deflater));
	if (!deflater || !store((struct span){ plain.data, lead }, out))
		return false;
	if (lead == plain.size)
		return true;

	struct isal_zstream *stream = &deflater->stream;
	isal_deflate_init(stream);
	stream->level = LEVEL;
	stream->level_buf = deflater->tables;
	stream->level_buf_size = sizeof(deflater->tables);
	stream->flush = SYNC_FLUSH;
	isal_deflate_set_dict(stream, (uint8_t *)plain.data, LEAD_SIZE);
	stream->next_in = (uint8_t *)plain.data + lead;
	stream->avail_in = (uint32_t)(plain.size - lead);
	do {
		if (!ARRAY_RESERVE(out, out->count + plain.size / 2 + ISAL_DEF_MAX_HDR_SIZE))
			return false;
		stream->next_out = out->items + out->count;
		stream->avail_out = (uint32_t)(out->capacity - out->count);
		isal_deflate(stream);
		out->count = out->capacity - stream->avail_out;
	} while (stream->avail_in || stream->internal_state.state != ZSTATE_NEW_HDR);
	return true;
}

void gzip_put(struct gzip *gzip, size_t index, struct span plain)
{
	SCOPED(buffer_release) struct buffer deflated = { 0 };

	// A copy, since the buffer's spare room would add up over thousands of pieces.
	if (deflate_and_flush(plain, &deflated))
		gzip->pieces[index] = (struct gzip_piece){
			.bytes = memory_copy(deflated.items, deflated.count),
			.size = deflated.count,
			.plain_size = plain.size,
			.plain_crc = crc32_gzip_refl(0, plain.data, plain.size),
		};
}

static struct error *write_bytes(int fd, const void *bytes, size_t size)
{
	int problem = io_write(fd, bytes, size);

	return problem ? error_system(problem, "cannot write") : NULL;
}

static struct error *write_member(const struct gzip *gzip, size_t plain_size, int fd)
{
	// Deflate; no flags or time; the fastest level; an unknown system.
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

struct error *gzip_write(struct gzip *gzip, int fd)
{
	size_t plain_size = 0;

	for (size_t i = 0; i < gzip->piece_count; i++) {
		if (!gzip->pieces[i].bytes)
			return error_no_memory();
		plain_size += gzip->pieces[i].plain_size;
	}
	return write_member(gzip, plain_size, fd);
}
