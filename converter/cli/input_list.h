// The lists that --files-from names: one path a line, or paths separated by NULs.
#pragma once

#include "base/cursor.h"
#include "cli/options.h"

enum {
	MAX_INPUT_LIST_SIZE = 256 << 20
};

// These append to `paths`, whose new strings live in `arena`.
MUST_USE struct error *input_list_read(const char *path, struct arena *arena,
				       struct string_list *paths);
MUST_USE struct error *input_list_parse(struct span text, struct arena *arena,
					struct string_list *paths);
