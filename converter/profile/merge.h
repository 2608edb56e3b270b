// Sums profiles into one. Events match by name and binaries by build ID, wherever they were loaded.
// The result depends on the order in which the profiles are added, and on nothing else.
#pragma once

#include "profile/merge_columns.h"

struct merger;

// NULL when memory ran out.
struct merger *merger_new(void);
void merger_free(struct merger *merger);
DEFINE_AUTO(merger_free, struct merger)

// Borrows nothing. After a failure the sum is spoiled, and every later call fails.
MUST_USE struct error *merger_add(struct merger *merger, const struct profile *profile,
				  const struct merge_event *events, size_t event_count);
// Call once, after adding at least one profile.
MUST_USE struct error *merger_finish(struct merger *merger, struct profile **ret);
