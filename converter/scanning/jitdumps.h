// The jitdumps that a recording's processes have mapped, each read once.
#pragma once

#include "scanning/target.h"
#include "symbolize/jitdump.h"

// A zeroed set is empty.
struct jitdump_set {
	bool follows;				  // their runtimes may still be writing them
	INTERNER_OF(struct mapped_jitdump) files; // by device and inode
};

// The dump that process `pid` mapped as `path` at `time`. NULL, with a warning, if it is of no use.
struct mapped_jitdump *jitdump_set_open(struct jitdump_set *set, struct target *target,
					const char *path, uint32_t pid, uint64_t time);
// Reads whatever has been appended to them, with the workers stopped.
MUST_USE struct error *jitdump_set_follow(struct jitdump_set *set, struct target *target);

// Before a collection of the timeline, which marks those that are still in it.
void jitdump_set_unmark(struct jitdump_set *set);
// Between windows: frees the dumps that are not in the timeline.
void jitdump_set_sweep(struct jitdump_set *set);
void jitdump_set_release(struct jitdump_set *set);
