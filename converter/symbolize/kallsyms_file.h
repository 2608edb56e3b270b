// A kallsyms file, read once and no further than needed: the kernel formats /proc/kallsyms line by
// line as it is read, which takes longer than all the rest of a small conversion. Thread-safe.
//
// Asking for more reads on from where the last reader stopped. Lists that were handed out earlier
// stay as they are, so they are used without a lock.
#pragma once

#include "binary/store.h"
#include "symbolize/kallsyms.h"

#define KALLSYMS_RUNNING_PATH "/proc/kallsyms"

enum kallsyms_extent {
	KALLSYMS_HEAD, // the first few hundred lines
	KALLSYMS_TEXT, // up to _etext: the kernel's own code
	KALLSYMS_ALL,
};

struct kallsyms_file;

// Reads nothing yet; NULL when memory ran out. With a store, all who name `path` get one file.
struct kallsyms_file *kallsyms_file_open(struct binary_store *store, const char *path);
void kallsyms_file_close(struct kallsyms_file *file);
const char *kallsyms_file_path(const struct kallsyms_file *file);
// For a file that is never rewritten in place, as in perf's cache: it is mapped instead of copied.
void kallsyms_file_allow_mapping(struct kallsyms_file *file);

// A list that holds at least `extent` and lives as long as the file; or NULL, and the reason for
// file_problem().
const struct kallsyms *kallsyms_file_read(struct kallsyms_file *file, enum kallsyms_extent extent,
					  int *problem);
// The same for a pipe, which is read to its end at once, waiting for its
// writer. Only a path that the user gave may be waited for.
const struct kallsyms *kallsyms_file_read_pipe(struct kallsyms_file *file, int *problem);
