// Naming turns the tallies of a window into a profile, once no worker is running.
//
//     sources.c    groups the frames that stacks use by where their names will come from
//     lookup.c     asks each source once for each distinct address, all sources in parallel
//     locations.c  makes mappings, functions and locations of the answers
//     assembly.c   adds the stacks, with their labels and columns, and uses up the tallies
#pragma once

#include "events/catalog.h"
#include "symbolize/kernel.h"

struct source_map {
	const char *from, *to; // leading parts of a source path
};

// What the user asked for. Everything is borrowed.
struct naming_options {
	const struct source_map *source_maps;
	size_t source_map_count;
	bool no_inline;
};

// All that naming knows of its conversion.
struct naming_context {
	const struct naming_options *options;
	struct symbol_context symbols; // without an arena: each source has its own
	struct kernel_symbols *kernel;
	const struct selection *selection;
	const struct catalog *catalog;
	const cgroup_paths *cgroups;
	uint32_t max_depth;
};
