#include "binary/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/memory.h"

enum {
	// A stated size is believed up to here, and beyond only at a ratio that deflate can reach.
	ALWAYS_PLAUSIBLE_SIZE = 16 << 20,
	MAX_COMPRESSION_RATIO = 1032,
};

static const char corrupt[] = "a compressed section is corrupt";

enum outcome {
	INFLATED,
	CORRUPT,
	NO_MEMORY,
};

static enum outcome inflate_zlib(struct span packed, uint8_t *bytes, size_t size)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	if (!state)
		return NO_MEMORY;

	enum libdeflate_result result =
		libdeflate_zlib_decompress(state, packed.data, packed.size, bytes, size, NULL);
	libdeflate_free_decompressor(state);
	return result == LIBDEFLATE_SUCCESS ? INFLATED : CORRUPT;
}

static enum outcome inflate_zstd(struct span packed, uint8_t *bytes, size_t size)
{
	ZSTD_DCtx *state = ZSTD_createDCtx();
	if (!state)
		return NO_MEMORY;

	size_t result = ZSTD_decompressDCtx(state, bytes, size, packed.data, packed.size);
	ZSTD_freeDCtx(state);
	return result == size ? INFLATED : CORRUPT;
}

const char *inflate_exactly(uint32_t format, struct span packed, uint64_t size, struct span *ret)
{
	if (format != INFLATE_ZLIB && format != INFLATE_ZSTD)
		return "a section is compressed in an unknown format";
	if (size > MAX_INFLATED_SECTION_SIZE || size > SIZE_MAX)
		return "a section would inflate past the limit of 4 GiB";
	if (!size || !packed.size ||
	    (size > ALWAYS_PLAUSIBLE_SIZE && size / MAX_COMPRESSION_RATIO > packed.size))
		return corrupt;

	AUTO(free) uint8_t *bytes = memory_new_raw((size_t)size, 1);
	if (!bytes)
		return NULL;

	enum outcome outcome = format == INFLATE_ZLIB ? inflate_zlib(packed, bytes, (size_t)size)
						      : inflate_zstd(packed, bytes, (size_t)size);
	if (outcome == NO_MEMORY)
		memory_note_failure();
	if (outcome == INFLATED)
		*ret = (struct span){ TAKE(bytes), (size_t)size };
	return outcome == CORRUPT ? corrupt : NULL;
}

void inflated_free(struct span bytes)
{
	free((void *)bytes.data);
}

const char *inflate_xz(struct span packed, void **bytes, size_t *size)
{
	SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	AUTO(free) uint8_t *output = NULL;
	size_t capacity = 0;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_MINIDEBUGINFO_SIZE, 0);

	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	while (result == LZMA_OK) {
		size_t done = (size_t)stream.total_out;
		if (done >= MAX_MINIDEBUGINFO_SIZE)
			return "its MiniDebugInfo would inflate past the limit of 256 MiB";
		if (done == capacity &&
		    !memory_grow(&output, &capacity,
				 MIN(done + packed.size + 1, MAX_MINIDEBUGINFO_SIZE), 1))
			return NULL;
		stream.next_out = output + done;
		stream.avail_out = capacity - done;
		result = lzma_code(&stream, LZMA_FINISH);
	}
	if (result == LZMA_MEM_ERROR) {
		memory_note_failure();
		return NULL;
	}
	if (result != LZMA_STREAM_END)
		return "its MiniDebugInfo is corrupt";
	*bytes = TAKE(output);
	*size = (size_t)stream.total_out;
	return NULL;
}
