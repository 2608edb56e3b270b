// Joins the tallies into one profile.
#pragma once

#include "events/columns.h"
#include "naming/locations.h"

// A zeroed list is empty. Release `items` with free().
struct event_totals_list {
	struct event_totals *items;
	size_t count, capacity;
};

// The sources must have been looked up. The tallies lose their stacks, and the profile has no times
// yet. The strings of `events` live in `arena`.
MUST_USE struct error *assemble_profile(const struct naming_context *context,
					struct source_set *set, struct arena *arena,
					struct event_totals_list *events, struct profile **ret);
