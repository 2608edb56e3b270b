// The one thread that walks the records. It cuts samples into chunks for the workers, and applies
// the rest to the timeline.
#pragma once

#include "convert/dispatcher.h"

// Returns when every sample has been tallied. `progress` may be NULL.
MUST_USE struct error *scan_recording(struct conversion *conversion, struct dispatcher *dispatcher,
				      struct conversion_progress *progress);
