// Turns recordings into profiles.
#pragma once

#include <stdatomic.h>

#include "base/pool.h"
#include "binary/store.h"
#include "convert/report.h"
#include "events/selection.h"
#include "profile/profile.h"

enum {
	MAX_STACK_DEPTH = 8192
};

struct source_map {
	const char *from, *to; // leading parts of a source path
};

// What all the conversions of a run share. Everything is borrowed.
struct converter {
	struct pool *pool;
	const struct plugin_set *plugins;
	struct binary_store *store;
	const struct selection *selection;
	const char *kallsyms, *vmlinux; // NULL unless the user named them
	const struct source_map *source_maps;
	size_t source_map_count;
	uint32_t max_stack; // 0 for MAX_STACK_DEPTH
	bool no_kernel, no_inline;
	bool needs_process_labels; // `process` and `pid`, whatever the selection says
};

// For another thread to watch. `total` is 0 while it is unknown, as it stays for a pipe.
struct conversion_progress {
	_Atomic uint64_t done, total; // bytes of input
};

// Converts the file or directory `input`; "-" is standard input. Several calls may run at once.
// An error names the input. Release the report's arena whatever the outcome. `progress` may be
// NULL.
MUST_USE struct error *convert(const struct converter *converter, const char *input,
			       struct conversion_progress *progress,
			       struct conversion_report *report, struct profile **ret);
