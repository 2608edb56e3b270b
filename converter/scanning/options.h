// What goes into scanning from outside a conversion.
#pragma once

#include <stdatomic.h>

#include "base/pool.h"
#include "binary/store.h"
#include "events/selection.h"

enum {
	MAX_STACK_DEPTH = 8192
};

// What the user asked for, and what the conversions of a run share. Everything is borrowed.
struct scan_options {
	struct pool *pool;
	const struct plugin_set *plugins;
	struct binary_store *store;
	const struct selection *selection;
	const char *kallsyms, *vmlinux; // NULL unless the user named them
	uint32_t max_stack;		// 0 for MAX_STACK_DEPTH
	bool no_kernel;
	bool is_for_compiler;	   // as in struct sum_context; `max_stack` must not be 1
	bool needs_process_labels; // `process` and `pid`, whatever the selection says
	uint64_t window_length;	   // in nanoseconds; 0 for one profile of everything
	atomic_int *open_pipe;	   // unless NULL, is a pipe's descriptor while that is being read
};

// For another thread to watch.
struct scan_progress {
	_Atomic uint64_t done, total; // bytes of input; `total` is 0 if unknown, as for a pipe
};
