// A binary that the user names, outside any recording.
#pragma once

#include "binary/finder.h"

struct lone_binary {
	struct binary *binary; // has an architecture
	struct binary_finder *finder;
	struct binary_store *store;
	struct warnings *warnings;
};

// `ret` starts zeroed, and must be released even after an error.
MUST_USE struct error *lone_binary_open(const char *path, const struct plugin_set *plugins,
					struct lone_binary *ret);
void lone_binary_release(struct lone_binary *lone);
