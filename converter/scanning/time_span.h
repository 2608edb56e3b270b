// The times of a recording's first and last samples, which --time needs before it can take shares.
#pragma once

#include "events/selection.h"
#include "perfdata/recording.h"

// If the recording does not state them, reads it once more to find out.
MUST_USE struct error *time_span_find(const char *path, const struct recording *recording,
				      struct interval *ret);
