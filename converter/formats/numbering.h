// The ids that a written profile uses. They follow from content alone, since the profile's own
// depend on the threads' pace. They run from 1 in the order of writing, which Parca requires.
#pragma once

#include "base/pool.h"
#include "profile/profile.h"

// Both arrays are indexed by id, and id 0 keeps its meaning.
struct renumbering {
	uint32_t *written; // for each of the profile's ids; 0 if it is unused
	uint32_t *original;
	uint32_t last;
};

struct numbering {
	struct renumbering strings, mappings, functions, locations, label_sets;
	uint32_t *samples; // their indices in the profile, in the order of writing
	struct arena arena;
};

// Fills a zeroed struct; false when memory ran out. Release it either way.
MUST_USE bool numbering_build(struct numbering *numbering, const struct profile *profile,
			      struct pool *pool);
void numbering_release(struct numbering *numbering);
