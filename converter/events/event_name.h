// The names of events. Results live in the arena, and are NULL when memory ran out.
#pragma once

#include "base/arena.h"
#include "perfdata/attr.h"

// The name that perf gives an event for which none was recorded, unless it is a tracepoint.
const char *event_name_from_attr(const struct attr *attr, struct arena *arena);

// "cpu_core/cycles,period=9/u" is the PMU cpu_core, the event cycles and the modifier u.
struct event_name {
	const char *pmu; // empty unless it is a kind of CPU core
	const char *base;
	const char *modifiers;
};

// False when memory ran out.
MUST_USE bool event_name_split(const char *name, bool is_tracepoint, struct arena *arena,
			       struct event_name *ret);

// Only letters, digits and single underscores, as every consumer of profiles accepts.
const char *identifier_from(const char *text, struct arena *arena);
