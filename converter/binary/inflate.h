// The compression formats of ELF sections.
//
// Each function returns what is wrong with the input, or NULL. If that is NULL and there is no
// output, memory ran out.
#pragma once

#include "base/cursor.h"

#define MAX_INFLATED_SECTION_SIZE (UINT64_C(4) << 30)

enum {
	MAX_MINIDEBUGINFO_SIZE = 256 << 20,
	// The values of ch_type.
	INFLATE_ZLIB = 1,
	INFLATE_ZSTD = 2,
};

// Release the output with inflated_free().
const char *inflate_exactly(uint32_t format, struct span packed, uint64_t size, struct span *ret);
void inflated_free(struct span bytes);

// Release the output with free().
const char *inflate_xz(struct span packed, void **bytes, size_t *size);
