// Writes pieces, which may be made in any order and in parallel, as one gzip member. Several
// members would be simpler, but some readers stop after the first.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/error.h"

// A zeroed struct is empty.
struct gzip {
	struct gzip_piece *pieces;
	size_t piece_count;
};

// False when memory ran out.
MUST_USE bool gzip_init(struct gzip *gzip, size_t piece_count);
void gzip_release(struct gzip *gzip);

// Compresses a piece of fewer than 2 GiB, and holds only the result. Threads may put different
// pieces at once.
void gzip_put(struct gzip *gzip, size_t index, struct span plain);
// Call once. A piece that is missing counts as a lack of memory, and then nothing is written.
MUST_USE struct error *gzip_write(struct gzip *gzip, int fd);
