// Reporting tells what a conversion met, in two steps. First each window is boiled down to
// statistics, which refer to nothing else and can be added up. Then statistics, be they of one
// window or of all, are explained: as warnings, and as a report.
#pragma once

#include "naming/assembly.h"
#include "reporting/mismatch_risk.h"
#include "reporting/report.h"
#include "scanning/counts.h"

// All the sources with one path, build ID and status.
struct binary_statistics {
	struct binary_report report;
	enum object_kind kind;
	bool was_sought, was_found;
	enum binary_status status; // if it was sought
	enum mismatch_risk risk;   // the gravest
	bool has_jitdump, is_ahead_of_jitdump;
	uint64_t samples_without_call;
	const struct p2p_arch *arch; // NULL if it is not known
	size_t addresses, named_addresses;
	uint64_t nameless_samples;
	const struct mapped_object *object; // only while the window's sources are being added
};

// A zeroed struct has counted nothing.
struct statistics {
	struct scan_counts records;
	struct sample_summary samples;
	bool has_summed; // some sample got as far as a worker
	struct stack_counts stacks;
	uint64_t unmapped_samples;
	unsigned machine_without_plugin; // the ELF machine of some sampled binary, or 0
	struct event_totals_list events;
	INTERNER_OF(struct binary_statistics) binaries;
	struct arena arena;
};

// What is needed to judge a window's binaries.
struct binary_context {
	const struct recording *recording;
	const struct binary_finder *finder;
	const struct kernel_symbols *kernel;
	int64_t duration; // of the recording, in nanoseconds
};

// Running out of memory in these is counted, and otherwise silent.
void statistics_add_tallies(struct statistics *statistics, const struct tally_list *tallies);
// Once for a window, after its sources have been looked up.
void statistics_add_sources(struct statistics *statistics, const struct source_set *set,
			    const struct binary_context *context);
// Leaves out what the filters turned away, which matters only if they kept nothing.
void statistics_add_window(struct statistics *whole, const struct statistics *window);

// Leaves the struct zeroed.
void statistics_release(struct statistics *statistics);
