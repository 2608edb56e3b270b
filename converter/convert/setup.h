// Works out from a recording what the workers need: its events, architecture and kernel.
//
// A file says all this first, but a pipe may add to it at any time. So each part is marked stale
// when its sources change, and is made again, with the workers stopped, when it is next needed.
#pragma once

#include "convert/dispatcher.h"

// How often the setup may change once samples have been seen.
enum {
	MAX_LATE_CHANGES = 256
};

struct setup {
	struct conversion *conversion;
	struct dispatcher *dispatcher;
	bool has_fresh_basics, has_fresh_catalog, has_fresh_kernel;
	bool has_begun; // some chunk has been handed over
	unsigned late_changes, binaries_consulted;
	const char *reference_symbol;
	uint64_t reference_address;
	struct build_id kernel_id; // as its mapping gives it
};

// Before a record from the kernel is looked at.
MUST_USE struct error *setup_basics(struct setup *setup);
// Before a sample is looked at.
MUST_USE struct error *setup_catalog(struct setup *setup);
// Before chunks are handed over.
MUST_USE struct error *setup_workers(struct setup *setup);

MUST_USE struct error *setup_take_metadata(struct setup *setup, const struct record *record);
MUST_USE struct error *setup_take_build_id(struct setup *setup, const struct record *record);
// A recording that does not name its architecture gets that of its binaries.
MUST_USE struct error *setup_consult_binary(struct setup *setup, struct mapped_object *object);
