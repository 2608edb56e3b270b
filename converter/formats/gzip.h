// Writes pieces, which may be made in any order and in parallel, as one gzip member. Several
// members would be simpler, but some readers stop after the first.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// Both inflate to the same bytes.
enum gzip_method {
	// Joins the pieces and compresses them at once: a smaller file, but they are held twice.
	GZIP_WHOLE,
	// Compresses each piece as it is put, and holds only the result.
	GZIP_PIECEWISE,
};

// A zeroed struct is empty.
struct gzip {
	enum gzip_method method;
	struct gzip_piece *pieces;
	size_t piece_count;
};

// False when memory ran out.
MUST_USE bool gzip_init(struct gzip *gzip, enum gzip_method method, size_t piece_count);
void gzip_release(struct gzip *gzip);

// Takes over `bytes`, which are fewer than 2 GiB. Threads may put different pieces at once.
void gzip_put(struct gzip *gzip, size_t index, uint8_t *bytes, size_t size);
// Call once. A piece that is missing counts as a lack of memory, and then nothing is written.
MUST_USE struct error *gzip_write(struct gzip *gzip, int fd);
