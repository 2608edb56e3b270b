#include "binary/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/huge.h"
#include "binary/unsupported.h"

enum {
	// A stated size is believed up to here, and beyond only at a ratio that deflate can reach.
	ALWAYS_PLAUSIBLE_SIZE = 16 << 20,
	MAX_COMPRESSION_RATIO = 1032,
	MAX_XZ_MEMORY = 256 << 20, // xz -9 needs 65 MiB
};

static enum inflate_outcome inflate_deflated(bool is_gzip, struct span packed, uint8_t *bytes,
					     size_t *size)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	if (!state)
		return INFLATE_NO_MEMORY;

	enum libdeflate_result result =
		(is_gzip ? libdeflate_gzip_decompress : libdeflate_zlib_decompress)(
			state, packed.data, packed.size, bytes, *size, size);
	libdeflate_free_decompressor(state);
	if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
		return INFLATE_NO_ROOM;
	return result == LIBDEFLATE_SUCCESS ? INFLATED : INFLATE_CORRUPT;
}

static enum inflate_outcome inflate_zstd(struct span packed, uint8_t *bytes, size_t *size)
{
	*size = ZSTD_decompress(bytes, *size, packed.data, packed.size);
	switch (ZSTD_getErrorCode(*size)) {
	case ZSTD_error_no_error:
		return INFLATED;
	case ZSTD_error_dstSize_tooSmall:
		return INFLATE_NO_ROOM;
	case ZSTD_error_memory_allocation:
		return INFLATE_NO_MEMORY;
	default:
		return INFLATE_CORRUPT;
	}
}

static enum inflate_outcome inflate_xz(struct span packed, uint8_t *bytes, size_t *size)
{
	SCOPED(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_XZ_MEMORY, 0);

	stream.next_in = packed.data;
	stream.avail_in = packed.size;
	stream.next_out = bytes;
	stream.avail_out = *size;
	while (result == LZMA_OK)
		result = lzma_code(&stream, LZMA_FINISH);
	*size -= stream.avail_out;
	if (result == LZMA_STREAM_END)
		return INFLATED;
	if (result == LZMA_MEM_ERROR)
		return INFLATE_NO_MEMORY;
	return result == LZMA_BUF_ERROR && !stream.avail_out ? INFLATE_NO_ROOM : INFLATE_CORRUPT;
}

enum inflate_outcome inflate_into(enum packing_format format, struct span packed, uint8_t *bytes,
				  size_t *size)
{
	enum inflate_outcome outcome;

	if (format == PACKED_XZ)
		outcome = inflate_xz(packed, bytes, size);
	else if (format == PACKED_ZSTD)
		outcome = inflate_zstd(packed, bytes, size);
	else
		outcome = inflate_deflated(format == PACKED_GZIP, packed, bytes, size);
	if (outcome == INFLATE_NO_MEMORY)
		memory_note_failure();
	return outcome;
}

// The size comes from the file, so it is held against the packed size before it is allocated.
const char *inflate_section(uint32_t format, struct span packed, uint64_t size, struct span *ret)
{
	static const char corrupt[] = "a compressed section is corrupt";

	if (format != PACKED_ZLIB && format != PACKED_ZSTD)
		return unsupported_fault(UNSUPPORTED_COMPRESSION);
	if (size > MAX_INFLATED_SECTION_SIZE || size > SIZE_MAX)
		return unsupported_fault(UNSUPPORTED_SECTION_SIZE);
	if (!size || !packed.size)
		return corrupt;
	if (size > ALWAYS_PLAUSIBLE_SIZE && size / MAX_COMPRESSION_RATIO > packed.size)
		return format == PACKED_ZLIB ? corrupt // it cannot do better
					     : unsupported_fault(UNSUPPORTED_COMPRESSION_RATIO);

	size_t made = (size_t)size;
	AUTO(free) uint8_t *bytes = memory_new_filled(made);
	enum inflate_outcome outcome =
		bytes ? inflate_into(format, packed, bytes, &made) : INFLATE_NO_MEMORY;

	if (outcome == INFLATE_NO_MEMORY)
		return NULL;
	if (outcome != INFLATED || made != size)
		return corrupt;
	*ret = (struct span){ TAKE(bytes), made };
	return NULL;
}

void inflated_free(struct span bytes)
{
	free((void *)bytes.data);
}
