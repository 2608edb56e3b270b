// Compressed recordings. The target compresses its input, so that a change gets past the checksums,
// and may then damage the result.
#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/buffer.h"
#include "conversion.h"
#include "perfdata/format.h"

enum packing {
	AS_IT_IS,
	WHOLE_GZIP,
	WHOLE_ZSTD,
	RECORDS,
	PADDED_RECORDS,
	WHOLE_XZ,
	PACKING_COUNT
};

static void append(struct buffer *out, const void *data, size_t size)
{
	REQUIRE(!size || (data && buffer_append(out, data, size)));
}

static void append_number(struct buffer *out, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		REQUIRE(ARRAY_PUSH(out, (uint8_t)(value >> 8 * i)));
}

static void append_gzip(struct buffer *out, struct span plain)
{
	z_stream stream = { .next_in = plain.data, .avail_in = (uInt)plain.size };

	REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, 10 + 16, 2, Z_DEFAULT_STRATEGY) == Z_OK);
	stream.avail_out = (uInt)deflateBound(&stream, plain.size);
	REQUIRE(ARRAY_RESERVE(out, out->count + stream.avail_out));
	stream.next_out = out->items + out->count;
	REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
	out->count += stream.total_out;
	deflateEnd(&stream);
}

static void append_zstd(struct buffer *out, struct span plain)
{
	size_t room = ZSTD_compressBound(plain.size);

	REQUIRE(ARRAY_RESERVE(out, out->count + room));
	out->count += ZSTD_compress(out->items + out->count, room, plain.data, plain.size, 1);
}

static void append_xz(struct buffer *out, struct span plain)
{
	REQUIRE(ARRAY_RESERVE(out, out->count + lzma_stream_buffer_bound(plain.size)));
	REQUIRE(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, plain.data, plain.size,
					out->items, &out->count, out->capacity) == LZMA_OK);
}

static void append_records(struct buffer *out, struct span plain, size_t piece_size, bool is_padded)
{
	SCOPED(buffer_release) struct buffer stream = { 0 };

	append_zstd(&stream, plain);
	for (size_t at = 0; at < stream.count; at += piece_size) {
		size_t size = MIN(piece_size, stream.count - at),
		       padding = is_padded ? -size % 8 : 0;

		append_number(out, is_padded ? RECORD_COMPRESSED2 : RECORD_COMPRESSED, 6);
		append_number(out, RECORD_HEADER_SIZE + (is_padded ? 8U : 0) + size + padding, 2);
		append_number(out, size, is_padded ? 8 : 0);
		append(out, stream.items + at, size);
		append_number(out, 0, padding);
	}
}

void fuzz_one(struct cursor *in)
{
	static void (*const packers[PACKING_COUNT])(struct buffer *, struct span) = {
		[WHOLE_GZIP] = append_gzip,
		[WHOLE_ZSTD] = append_zstd,
		[WHOLE_XZ] = append_xz,
	};
	enum packing packing = cursor_u8(in) % PACKING_COUNT;
	size_t piece_size = cursor_u8(in) + 1U, head_size = cursor_u16(in);
	size_t cut = cursor_u8(in), flip_at = cursor_u16(in);
	uint8_t flip = cursor_u8(in);
	struct span plain = { in->at, in->left }, head = cursor_span(in, MIN(head_size, in->left));
	struct span rest = cursor_span(in, in->left);
	SCOPED(buffer_release) struct buffer out = { 0 };

	if (packers[packing]) {
		packers[packing](&out, head);
		packers[packing](&out, rest);
	} else if (packing == AS_IT_IS) {
		append(&out, plain.data, plain.size);
	} else {
		append(&out, head.data, head.size);
		append_records(&out, rest, piece_size, packing == PADDED_RECORDS);
	}
	out.count -= MIN(cut, out.count);
	if (out.items && flip_at < out.count)
		out.items[flip_at] ^= flip;

	uint64_t samples = fuzz_convert(buffer_span(&out), 0);
	bool is_recording = plain.size > 8 && !memcmp(plain.data, "PERFILE2", 8);
	if (packers[packing] && is_recording && !cut && !flip)
		REQUIRE(samples == fuzz_convert(plain, 0));
}
