// The bytes of an input that is read from start to end, unpacked if it is a gzip, zstd or xz file.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "perfdata/feed.h"

struct byte_source;

// Whether a file that begins like this is compressed whole.
bool byte_source_is_packed(struct span start);

// `fd` is borrowed.
MUST_USE struct error *byte_source_open(int fd, struct byte_source **ret);
void byte_source_free(struct byte_source *source);

struct feed *byte_source_feed(struct byte_source *source);

// Gives what can be had without waiting. That is nothing only at the end, or once the feed's
// patience is used up.
MUST_USE struct error *byte_source_read_some(struct byte_source *source, uint8_t *buffer,
					     size_t size, size_t *got);
// Gives fewer than `size` bytes only then.
MUST_USE struct error *byte_source_read(struct byte_source *source, uint8_t *buffer, size_t size,
					size_t *got);
bool byte_source_is_at_end(const struct byte_source *source);
// Why unpacking ended early, or NULL.
const char *byte_source_damage(const struct byte_source *source);
