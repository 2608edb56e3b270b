// What each event of a recording means for the profile.
//
// This layer decides, from the attrs and the user's flags, what will be made of a sample:
//
//     selection   what the user asked for
//     catalog     each event's name, what it measures, and where its tracepoint fields are
//     columns     which values of the profile each event adds to
//     filter      which samples count
//
// thread_tracker works out what needs the samples in order.
#pragma once

#include "events/event_name.h"
#include "events/selection.h"
#include "events/tracepoint.h"

// What an event's period stands for. Clocks and blocked time count nanoseconds.
enum event_measure {
	MEASURE_OTHER,
	MEASURE_CLOCK,
	MEASURE_CYCLES,
	MEASURE_BLOCKED_TIME, // from perf record --off-cpu
};

struct event_info {
	const struct attr *attr;
	const char *name;
	struct event_name parts;
	enum event_measure measure;
	bool is_dummy, is_selected;
	bool marks_switch; // its samples are taken as a task leaves the CPU

	// Parallel to the selection's lists; NULL where the event lacks the field.
	const struct field **label_fields, **sum_fields;
	const struct field *next_pid; // of sched:sched_switch
};

enum switch_source {
	SWITCHES_NONE,
	SWITCHES_FROM_RECORDS,
	SWITCHES_FROM_TRACEPOINT, // system-wide, so each switch names the task that comes in
};

struct catalog {
	struct event_info *events; // by index in the recording
	size_t event_count;
	enum switch_source switches;
	bool lacks_switch_ins; // tasks are seen to leave the CPU, but not to return
	bool has_blocked_time, has_weights, has_dumps; // among the selected events
};

typedef INTERNER_OF(const char *) cgroup_paths; // by the id that samples carry

// Everything lives in `arena`. Fails if the selection names an event or field that is not there.
MUST_USE struct error *catalog_build(const struct recording *recording,
				     const struct selection *selection, struct arena *arena,
				     struct warnings *warnings, struct catalog *ret);
