// Turns the records of mappings, with all their quirks, into changes of the timeline.
#pragma once

#include "scanning/archives.h"
#include "scanning/change.h"
#include "scanning/jitdumps.h"
#include "scanning/moved_text.h"

// A runtime may map its first code before its jitdump, though not long before.
enum {
	RECENT_MOVES = 16
};

struct recent_move {
	uint32_t pid;
	struct moved_text text;
};

// Set `target`, and zero the rest.
struct mapper {
	struct target *target;
	struct jitdump_set jitdumps;
	struct archives archives;
	struct recent_move moves[RECENT_MOVES]; // a ring
	size_t move_count;
};

MUST_USE struct error *mapper_apply_mmap(struct mapper *mapper, const struct change *change);
MUST_USE struct error *mapper_apply_ksymbol(struct mapper *mapper, const struct change *change);
