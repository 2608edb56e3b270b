// Debug information dominates short runs, so it starts loading as soon as a binary is first hit.
#pragma once

#include "symbolize/kernel.h"
#include "timeline/mapping.h"

struct preloader {
	struct task_group loading;
	atomic_bool is_cancelled;
	// These change only after preloader_cancel().
	struct binary_finder *finder;
	struct kernel_symbols *kernel;
};

void preloader_init(struct preloader *preloader, struct pool *pool);
// Thread-safe, and cheap after the first call for an object.
void preloader_begin(struct preloader *preloader, struct mapped_object *object);
// Runs the loads that have not begun. Call it before asking for names: a thread that meets a load
// under way sleeps until that is done.
void preloader_help(struct preloader *preloader);
// Drops what has not begun, and waits for the rest.
void preloader_cancel(struct preloader *preloader);
