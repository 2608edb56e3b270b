// Which samples the user wants, and what to say about each.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

// The text of each flag, borrowed; NULL where it was not given.
struct selection_flags {
	const char *pids, *tids, *comms, *cpus, *time, *events;
	const char *labels, *fields;
	const char *sums; // each --sum, joined by commas
};

struct selection;

// Fails with a usage error that names the flag.
MUST_USE struct error *selection_parse(const struct selection_flags *flags, struct selection **ret);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection_free, struct selection)
