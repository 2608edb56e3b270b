// The identity of a binary, as its linker stamped it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"

enum {
	BUILD_ID_RECORDED_SIZE = 20, // all that perf has room for
	BUILD_ID_MAX_SIZE = 63,	     // a longer ID is cut, so that the struct has a fixed size
	BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX_SIZE + 1,
	MAX_BUILDS_PER_PATH = 256,
};

// Unused bytes are zero, so it can be part of a hash key. A size of 0 means unknown.
struct build_id {
	uint8_t size;
	uint8_t bytes[BUILD_ID_MAX_SIZE];
};

// The distinct IDs that a recording lists for one path, latest first. Containers make for several.
// An entry never changes, and a list of MAX_BUILDS_PER_PATH may be incomplete.
struct listed_id {
	struct build_id id;
	uint32_t count; // with the earlier ones
	const struct listed_id *earlier;
};

struct build_id build_id_from(struct span bytes);
// Whether a file's ID is the recorded one, which perf may have padded with zeros or cut to 20
// bytes.
bool build_id_matches(const struct build_id *recorded, const struct build_id *actual);
// The true form of a recorded ID: perf pads those of 8 and 16 bytes that some linkers make.
struct build_id build_id_without_padding(struct build_id id);
// Lowercase hex; returns `text`.
const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
