// Summing turns chunks of samples into tallies of distinct stacks, on as many threads as there are.
//
//     dispatcher -> worker: look back in the timeline, filter, unwind, label -> its tally
//
// This is all that a worker knows of its conversion, and it only ever reads it. Beyond its own
// memory it may change three things, each thread-safe: it seeks a mapping's file on first use,
// pins the mapping, and has the preloader start on the file.
#pragma once

#include "events/catalog.h"
#include "events/filter.h"
#include "timeline/timeline.h"
#include "unwind/frames.h"

// The scanner fills this in, and changes it only while no worker is running.
struct sum_context {
	const struct selection *selection;
	const struct recording *recording;
	const struct timeline *timeline;
	struct preloader *preloader;
	struct binary_store *store;
	struct catalog catalog;
	struct filter filter;
	struct unwind_setup unwind;
	unsigned labels;       // a bit for each label_kind
	uint32_t wanted_depth; // 0 unless the user asked for stacks to be cut
	bool is_for_compiler;  // branch records count, and callers may be missing
	bool trusts_times;     // otherwise records are taken in the order of the file
};

// The time by which a record is ordered, or 0 if it has to go by its place in the file.
static inline uint64_t order_time(const struct sum_context *context, uint64_t time)
{
	return context->trusts_times && time != UINT64_MAX ? time : 0;
}

static inline bool joins_stacks(const struct sum_context *context)
{
	return context->catalog.has_dumps && !context->selection->no_join;
}
