// Converts all the inputs of a run, be they one or many, and tells what became of each.
#pragma once

#include "cli/outcome.h"

// An error is one that stopped the whole run; those of single inputs are printed, and worsen
// `status`.
MUST_USE struct error *batch_run(const struct options *options, const struct converter *converter,
				 enum exit_status *status);
