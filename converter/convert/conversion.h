// The state that the stages of one conversion share.
//
// The scanner owns it. Workers read it, so whatever they use changes only while none is running.
#pragma once

#include "convert/convert.h"
#include "events/catalog.h"
#include "events/filter.h"
#include "perfdata/reader.h"
#include "symbolize/kernel.h"
#include "timeline/timeline.h"
#include "unwind/frames.h"

// What the scanner counts.
struct scan_counts {
	uint64_t lost_records; // from LOST records
	uint64_t lost_summed;  // the same losses, as perf sums them up at the end
	uint64_t lost_by_hardware;
	uint64_t deferred_without_chain;
	uint64_t open_waits;
	bool has_incomplete_maps;
	struct record_count unknown, damaged, oversized, impossible, without_event;
};

struct conversion {
	const struct converter *converter;
	const char *path;
	struct warnings warnings;
	struct reader reader;
	struct timeline timeline;
	struct binary_finder *finder;
	struct kernel_symbols *kernel;
	struct unwind_setup unwind;
	struct catalog catalog;
	struct filter filter;
	unsigned labels;   // a bit for each label_kind
	bool trusts_times; // otherwise records are taken in the order of the file
	atomic_bool has_jit_code;
	struct interner cgroups; // id -> path
	struct {
		struct jitdump **items;
		size_t count, capacity;
	} jitdumps;
	struct task_group preparations; // debug information being loaded early
	atomic_bool is_abandoned;	// queued work need not be done
	struct scan_counts counts;
	struct arena arena;
};

static inline const struct recording *conversion_recording(const struct conversion *conversion)
{
	return &conversion->reader.recording;
}

// The time by which a record is ordered, or 0 if it has to go by its place in the file.
static inline uint64_t conversion_order_time(const struct conversion *conversion, uint64_t time)
{
	return conversion->trusts_times && time != UINT64_MAX ? time : 0;
}

static inline struct symbol_context conversion_symbol_context(struct conversion *conversion,
							      struct arena *arena)
{
	const struct converter *converter = conversion->converter;

	return (struct symbol_context){ converter->pool, converter->store, conversion->finder,
					&conversion->warnings, arena };
}
