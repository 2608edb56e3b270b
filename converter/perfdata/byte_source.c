#include "perfdata/byte_source.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"

enum {
	MAGIC_SIZE = 4,
	PACKED_BUFFER_SIZE = 1 << 17,
	GZIP_ONLY = 16,		     // added to zlib's window bits
	XZ_MEMORY_LIMIT = 256 << 20, // xz -9 needs 65 MiB
};

enum packing {
	PLAIN,
	GZIP,
	ZSTD,
	XZ,
};

struct byte_source {
	struct feed feed;
	enum packing packing;
	z_stream gzip;
	ZSTD_DCtx *zstd;
	lzma_stream xz;
	bool is_mid_frame;
	const char *damage;
	struct span unread; // in `buffer`
	uint8_t buffer[PACKED_BUFFER_SIZE];
};

DEFINE_AUTO(byte_source_free, struct byte_source)

static enum packing packing_of(struct span start)
{
	if (start.size < MAGIC_SIZE)
		return PLAIN;

	uint32_t magic = load_u32(start.data, false);
	if (magic == ZSTD_MAGICNUMBER ||
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		return ZSTD;
	if (span_starts_with(start, "\3757zX"))
		return XZ;
	return memcmp(start.data, "\x1f\x8b\x08", 3) ? PLAIN : GZIP;
}

bool byte_source_is_packed(struct span start)
{
	return packing_of(start) != PLAIN;
}

static struct error *read_raw(struct byte_source *source, uint8_t *buffer, size_t size, size_t *got)
{
	const int problem = feed_read(&source->feed, buffer, size, got);

	return problem ? error_system(problem, "cannot read") : NULL;
}

static struct error *read_magic(struct byte_source *source)
{
	struct span *magic = &source->unread;

	magic->data = source->buffer;
	for (size_t got = 1; got && magic->size < MAGIC_SIZE; magic->size += got)
		TRY(read_raw(source, source->buffer + magic->size, MAGIC_SIZE - magic->size, &got));
	return NULL;
}

struct error *byte_source_open(int fd, struct byte_source **ret)
{
	AUTO(byte_source_free) struct byte_source *source = memory_new(1, sizeof(*source));
	if (!source)
		return error_no_memory();

	feed_init(&source->feed, fd);
	TRY(read_magic(source));

	enum packing packing = packing_of(source->unread);
	if (packing == ZSTD)
		source->zstd = ZSTD_createDCtx();
	if ((packing == ZSTD && !source->zstd) ||
	    (packing == GZIP && inflateInit2(&source->gzip, MAX_WBITS + GZIP_ONLY) != Z_OK) ||
	    (packing == XZ &&
	     lzma_stream_decoder(&source->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK))
		return error_no_memory();
	source->packing = packing;
	*ret = TAKE(source);
	return NULL;
}

void byte_source_free(struct byte_source *source)
{
	if (!source)
		return;
	if (source->packing == GZIP)
		inflateEnd(&source->gzip);
	ZSTD_freeDCtx(source->zstd);
	lzma_end(&source->xz);
	feed_release(&source->feed);
	free(source);
}

static void consume(struct byte_source *source, size_t size)
{
	source->unread.data += size;
	source->unread.size -= size;
	source->is_mid_frame |= size > 0;
}

// These three return how many bytes they made.

static size_t unpack_gzip(struct byte_source *source, uint8_t *buffer, size_t size)
{
	z_stream *stream = &source->gzip;

	stream->next_in = source->unread.data;
	stream->avail_in = (uInt)source->unread.size;
	stream->next_out = buffer;
	stream->avail_out = (uInt)size;

	int result = inflate(stream, Z_NO_FLUSH);
	size_t made = size - stream->avail_out;
	consume(source, source->unread.size - stream->avail_in);
	if (result == Z_STREAM_END) { // another member may follow
		source->is_mid_frame = false;
		inflateReset(stream);
	} else if (result != Z_OK && result != Z_BUF_ERROR) {
		source->damage = "its gzip data is damaged";
	}
	if (result == Z_MEM_ERROR)
		memory_note_failure();
	return made;
}

static size_t unpack_zstd(struct byte_source *source, uint8_t *buffer, size_t size)
{
	ZSTD_inBuffer in = { source->unread.data, source->unread.size, 0 };
	ZSTD_outBuffer out = { buffer, size, 0 };
	size_t result = ZSTD_decompressStream(source->zstd, &out, &in);

	consume(source, in.pos);
	if (!result)
		source->is_mid_frame = false;
	if (ZSTD_isError(result))
		source->damage = "its zstd data is damaged";
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		memory_note_failure();
	return out.pos;
}

// Padding and more streams may follow a stream, so liblzma must be told where the input ends.
static size_t unpack_xz(struct byte_source *source, uint8_t *buffer, size_t size)
{
	lzma_stream *stream = &source->xz;

	stream->next_in = source->unread.data;
	stream->avail_in = source->unread.size;
	stream->next_out = buffer;
	stream->avail_out = size;

	lzma_ret result = lzma_code(stream, source->feed.is_at_end ? LZMA_FINISH : LZMA_RUN);
	consume(source, source->unread.size - stream->avail_in);
	if (result == LZMA_STREAM_END)
		source->is_mid_frame = false;
	else if (result == LZMA_MEMLIMIT_ERROR)
		source->damage = "its xz dictionary passes the limit of 256 MiB: run unxz first";
	else if (result == LZMA_OPTIONS_ERROR)
		source->damage = "its xz options are not supported: run unxz first";
	else if (result != LZMA_OK && result != LZMA_BUF_ERROR)
		source->damage = "its xz data is damaged";
	if (result == LZMA_MEM_ERROR)
		memory_note_failure();
	return size - stream->avail_out;
}

// The unpacker is asked first, since it may hold bytes that did not fit last time.
static struct error *read_packed(struct byte_source *source, uint8_t *buffer, size_t size,
				 size_t *got)
{
	static size_t (*const unpackers[])(struct byte_source *, uint8_t *, size_t) = {
		[GZIP] = unpack_gzip,
		[ZSTD] = unpack_zstd,
		[XZ] = unpack_xz,
	};

	for (*got = 0; !source->damage;) {
		*got = unpackers[source->packing](source, buffer, size);
		if (*got)
			break;
		if (source->unread.size)
			continue;
		if (source->feed.is_at_end) {
			if (source->is_mid_frame && !source->damage)
				source->damage = "its compressed data is cut short";
			break;
		}
		source->unread.data = source->buffer;
		TRY(read_raw(source, source->buffer, sizeof(source->buffer), &source->unread.size));
		if (!source->unread.size && !source->feed.is_at_end) // its patience is used up
			break;
	}
	return NULL;
}

struct feed *byte_source_feed(struct byte_source *source)
{
	return &source->feed;
}

struct error *byte_source_read_some(struct byte_source *source, uint8_t *buffer, size_t size,
				    size_t *got)
{
	if (source->packing != PLAIN)
		return read_packed(source, buffer, size, got);
	if (!source->unread.size)
		return read_raw(source, buffer, size, got);

	*got = MIN(size, source->unread.size);
	memcpy(buffer, source->unread.data, *got);
	consume(source, *got);
	return NULL;
}

struct error *byte_source_read(struct byte_source *source, uint8_t *buffer, size_t size,
			       size_t *got)
{
	size_t more = 1;

	for (*got = 0; more && *got < size; *got += more)
		TRY(byte_source_read_some(source, buffer + *got, size - *got, &more));
	return NULL;
}

bool byte_source_is_at_end(const struct byte_source *source)
{
	return source->feed.is_at_end || source->damage;
}

const char *byte_source_damage(const struct byte_source *source)
{
	return source->damage;
}
