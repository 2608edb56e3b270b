// Applying the filters on task, CPU and time, and explaining why they left nothing.
#pragma once

#include "base/interner.h"
#include "events/selection.h"

struct filter {
	const struct selection *selection;
	struct interval_list times; // on the recording's clock
	bool is_active;
};

// `span` is that of the recording's samples; it matters only for relative times.
MUST_USE bool filter_init(struct filter *filter, const struct selection *selection,
			  struct interval span, struct arena *arena);

// An id that was not recorded is -1, a time 0, a name NULL.
struct filter_subject {
	uint32_t pid, tid, cpu;
	uint64_t time;
	const char *thread_name;
};

// What was turned away. A zeroed one is empty.
struct rejects {
	struct interner pids, tids, cpus, names;
	struct interval times;
	uint64_t count;
};

// `rejects` may be NULL.
bool filter_accepts(const struct filter *filter, const struct filter_subject *subject,
		    struct rejects *rejects);

void rejects_merge(struct rejects *into, const struct rejects *other);
void rejects_release(struct rejects *rejects);
// For when everything was turned away: says what the filters could have matched.
RETURNS_ERROR struct error *filter_error(const struct filter *filter,
					 const struct rejects *rejects);
