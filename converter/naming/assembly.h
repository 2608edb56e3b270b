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

// What a location of such a profile stands for. Ranges and branches count in the first column.
enum stack_root assembly_root_of(const struct profile *profile, uint32_t id);
