// Decompression of bytes that are all at hand.
#pragma once

#include "base/cursor.h"

#define MAX_INFLATED_SECTION_SIZE (UINT64_C(4) << 30)

enum packing_format {
	// These two are the values of an ELF section's ch_type.
	PACKED_ZLIB = 1,
	PACKED_ZSTD = 2,
	PACKED_GZIP,
	PACKED_XZ,
};

enum inflate_outcome {
	INFLATED,
	INFLATE_CORRUPT,
	INFLATE_NO_ROOM,
	INFLATE_NO_MEMORY, // which has been noted
};

// `*size` gives the room at `bytes`, and takes how much of it was filled.
enum inflate_outcome inflate_into(enum packing_format format, struct span packed, uint8_t *bytes,
				  size_t *size);

// For an ELF section that claims this format and size. Returns what is wrong with it, or NULL. If
// that is NULL and there is no output, memory ran out. Release the output with inflated_free().
const char *inflate_section(uint32_t format, struct span packed, uint64_t size, struct span *ret);
void inflated_free(struct span bytes);
