// Turns the records of mappings, with all their quirks, into changes of the timeline.
#pragma once

#include "scanning/change.h"
#include "scanning/jitdumps.h"

// Set `target`, and zero the rest.
struct mapper {
	struct target *target;
	struct jitdump_set jitdumps;
	uint64_t serial; // of code made at run time
};

MUST_USE struct error *mapper_apply_mmap(struct mapper *mapper, const struct change *change);
MUST_USE struct error *mapper_apply_ksymbol(struct mapper *mapper, const struct change *change);
