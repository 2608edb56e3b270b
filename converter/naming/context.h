// Naming turns the tallies of a window into a profile, once no worker is running.
//
//     sources.c    groups the frames that stacks use by where their names will come from
//     lookup.c     asks each source once for each distinct address, all sources in parallel
//     layout.c     decides at which addresses they appear, for the sake of disassembly
//     locations.c  makes mappings, functions and locations of the answers
//     assembly.c   adds the stacks, with their labels and columns, and uses up the tallies
//
// For a compiler, executions.c then makes another of that, with observations.c, listing.c and
// flow.c.
#pragma once

#include "events/catalog.h"
#include "symbolize/kernel.h"

struct source_map {
	const char *from, *to; // leading parts of a source path
};

struct disassembly_options {
	const char *binary; // as the user named it, or NULL
	bool is_possible;   // the output is for pprof
	bool is_per_window;
	// Gives the path of a lasting file with the code and symbols of `bin`.
	struct error *(*supply)(void *context, const struct binary *bin, const char *name,
				const char **ret);
	void *context;
};

struct compiler_options {
	bool is_wanted;	    // a profile of executions, in place of the usual one
	bool is_merged;	    // so it is too early to judge it
	const char *binary; // as the user named it; NULL for the main program
};

// What the user asked for. Everything is borrowed.
struct naming_options {
	const struct source_map *source_maps;
	size_t source_map_count;
	bool no_inline, merge_unnamed;
	struct disassembly_options disassembly;
	struct compiler_options compiler;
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
