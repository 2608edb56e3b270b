// Which samples the user wants, and what to say about each.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/string_list.h"
#include "perfdata/format.h"

// The text of each flag, borrowed; NULL where it was not given.
struct selection_flags {
	const char *pids, *tids, *comms, *cpus, *time, *events;
	const char *labels, *fields;
	const char *sums; // each --sum, joined by commas
	bool no_join;
};

// For --fields, and for --sum.
enum {
	MAX_FIELDS = 32
};

enum label_kind {
	LABEL_PROCESS,
	LABEL_THREAD,
	LABEL_PID,
	LABEL_TID,
	LABEL_CPU,
	LABEL_CGROUP,
	LABEL_DATA_SYMBOL,
	LABEL_MEM_LEVEL,
	LABEL_PMU,
	LABEL_GUEST,
	LABEL_STACK,
	LABEL_FIRST_FIELD, // then one for each of --fields
};

const char *label_name(enum label_kind kind);

struct interval {
	uint64_t first, last;
};

// An empty list stands for a flag that was not given.
struct interval_list {
	struct interval *items;
	size_t count;
};

// Times within a recording are given in billionths of its length.
#define WHOLE_RECORDING UINT64_C(1000000000)

struct selection {
	struct interval_list pids, tids, cpus, times;
	bool times_are_relative;
	bool no_join;
	struct string_list comms, events, fields, sums; // whole in `arena`, so never to grow
	unsigned labels; // a bit for each kind before LABEL_FIRST_FIELD
	struct arena arena;
};

// Fails with a usage error that names the flag.
MUST_USE struct error *selection_parse(const struct selection_flags *flags, struct selection **ret);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection_free, struct selection)

// Reads "500ms", "1.5s", "1m30s" and the like, of a millisecond or more, into nanoseconds.
MUST_USE struct error *duration_parse(const char *flag, const char *text, uint64_t *ret);

// Widens a span of time, in which 0 stands for none yet. Times that perf made up are passed over.
static inline void interval_include_time(struct interval *span, uint64_t time)
{
	if (time && time < TIME_FIRST_DUMMY)
		*span = (struct interval){ MIN(span->first ? span->first : time, time),
					   MAX(span->last, time) };
}

bool interval_list_holds(const struct interval_list *list, uint64_t value);
