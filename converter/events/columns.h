// The columns of a profile: a pair for each event, then any others.
//
//     samples  EVENT   B_samples  B   ...   off_cpu   weight   one for each --sum
//     <-- pair 0 -->   <- pair 1 ->         <------- where there is any ------->
//
// A pair is a count of samples and the sum of their periods. The first is that of the first clock
// or cycles event, if there is one. The first clock's sum is called "cpu".
#pragma once

#include "events/catalog.h"

#define NO_COLUMN UINT32_MAX

struct column {
	const char *name, *unit;
};

struct column_plan {
	struct column *columns;
	uint32_t count;
	uint32_t *pair_of_event; // the count column, which the period column follows; or NO_COLUMN
	const char **pair_names; // the event of each pair, as it was recorded
	uint32_t pair_count;
	uint32_t off_cpu, weight, first_sum; // NO_COLUMN if absent
	uint32_t default_column;
	bool measures_cpu; // the first pair is of a clock or of cycles
};

// What one pair of columns has come to.
struct event_totals {
	const char *name; // as recorded
	const char *count_column, *period_column;
	uint64_t samples, period;
	bool is_cpu_measure; // the primary event, if that measures time on the CPU
};

// Everything lives in `arena`; false when memory ran out.
MUST_USE bool column_plan_build(const struct catalog *catalog, const struct selection *selection,
				struct arena *arena, struct column_plan *ret);
