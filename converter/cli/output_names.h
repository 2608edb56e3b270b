// The names of outputs. A stem is a file name without its folder or extension.
#pragma once

#include "base/interner.h"
#include "cli/options.h"

enum {
	MAX_STEM_LENGTH = 180,	     // in bytes, which leaves room in a file name for what follows
	MAX_PROCESS_PART_LENGTH = 32 // of a process name within a file name
};

// The names given out so far, each with how often it was asked for again. A zeroed struct is empty.
struct output_names {
	INTERNER_OF(size_t) repeats;
};

void output_names_release(struct output_names *taken);

// A different stem for each input, which does not depend on the order of the inputs. They live in
// `arena`; NULL when memory ran out.
const char **output_names_choose_stems(const struct string_list *inputs, struct arena *arena);

// "PROCESS.PID", safe in a file name, and unlike all others in `taken`, which owns it. NULL when
// memory ran out.
const char *output_names_claim_process(struct output_names *taken, const char *process,
				       int64_t pid);
