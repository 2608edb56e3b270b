// The ELF files that lie anywhere below the user's debug folders, under whatever name.
//
// The folders are walked only when a file is in none of its usual places, and once for a whole run,
// unless that lasts long enough for files to have been added. Thread-safe.
#pragma once

#include "base/arena.h"
#include "base/string_list.h"
#include "binary/store.h"

enum {
	// Of each folder, in case it is someone's home or the root.
	MAX_DEBUG_DIR_ENTRIES = 100000,
};

struct debug_dir_query {
	const struct build_id *id; // as recorded
	const char *name;	   // counts only if the ID is empty; NAME.debug will do too
};

// Appends the paths of the files that fit, which live in `arena`, in the order of their folders and
// names. Returns a folder that was too large to walk to its end, or NULL.
const char *debug_dirs_find(struct binary_store *store, struct debug_dir_query query,
			    struct arena *arena, struct string_list *ret);
