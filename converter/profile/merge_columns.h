// The columns of a sum of profiles. An event's columns are named by its rank in its own recording
// (the primary one's are `samples` and `cpu`), so they are matched by event and named afresh.
// pprof's own merging goes by name, and keeps only the columns that every profile has.
#pragma once

#include "profile/profile.h"

// An event as recorded, and the names of its columns in one profile.
struct merge_event {
	const char *name;
	const char *count_column, *period_column;
	bool is_cpu_measure; // the primary event, if that measures time on the CPU
};

// In order of arrival. A zeroed struct is empty.
struct merged_columns {
	struct merged_column *items;
	size_t count, capacity;
	struct interner texts;
};

// The merged column for each of the profile's, added if need be. The results of these two are to be
// freed, and NULL when memory ran out.
uint32_t *merged_columns_match(struct merged_columns *columns, const struct profile *profile,
			       const struct merge_event *events, size_t event_count);
// The final position of each: the primary event's pair, the other pairs, then the rest.
uint32_t *merged_columns_order(const struct merged_columns *columns);
// Sets the names, units, default column and period of `sum`; false when memory ran out.
bool merged_columns_name(const struct merged_columns *columns, const uint32_t *positions,
			 struct profile *sum);
void merged_columns_release(struct merged_columns *columns);
