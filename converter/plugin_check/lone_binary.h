// A binary that the user names, outside any recording.
#pragma once

#include "binary/finder.h"

enum {
	MAX_TRIAL_CODE_SIZE = 4 << 20 // of each section: enough to show any fault of a kind
};

struct code_range {
	const char *name;
	uint64_t address, size;
	bool is_cut; // at MAX_TRIAL_CODE_SIZE
};

struct lone_binary {
	struct binary *binary;	// has an architecture
	struct p2p_image image; // knows a vDSO by its contents, since a copy may have any name
	struct {
		struct code_range *items; // its executable sections, or without any, segments
		size_t count, capacity;
	} code;
	uint64_t code_size;
	struct binary_finder *finder;
	struct binary_store *store;
	struct warnings *warnings;
};

// `ret` starts zeroed, and must be released even after an error.
MUST_USE struct error *lone_binary_open(const char *path, const struct plugin_set *plugins,
					struct lone_binary *ret);
bool lone_binary_holds(const struct lone_binary *lone, uint64_t code_address);
void lone_binary_release(struct lone_binary *lone);
