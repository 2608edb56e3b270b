// What a conversion found, apart from the profile. Strings may hold any bytes.
#pragma once

#include <stdint.h>

#include "base/warnings.h"
#include "events/columns.h"

struct binary_report {
	const char *path;     // as recorded
	const char *build_id; // in hex, or empty
	const char *status;   // "verified", "unverified", "missing", "mismatch", "damaged", "none"
	const char *symbol_source;   // "dwarf", "symtab", "kallsyms"... or "none"
	uint64_t leaf_samples;	     // taken in it
	uint64_t stack_samples;	     // with it anywhere in the stack
	const char *const *attempts; // "PATH: outcome"
	size_t attempt_count;
};

struct unfinished_report {
	const char *cause; // such as "dump_exhausted"
	uint64_t samples;
};

// A zeroed report is empty. Everything in it lives in `arena`.
struct conversion_report {
	uint64_t samples; // of all events, after filters
	uint64_t lost_samples;
	uint64_t lost_waits; // they span lost records
	uint64_t folded_ticks;
	uint64_t throttles, throttled_nanos;
	uint64_t duration; // of the records, whatever the filters; at least `throttled_nanos`
	uint64_t joined_samples;
	struct event_totals *events;
	size_t event_count;
	struct binary_report *binaries; // most leaf samples first
	size_t binary_count;
	struct unfinished_report *unfinished; // every cause, even with no samples
	size_t unfinished_count;
	struct warning *warnings;
	size_t warning_count;
	struct arena arena;
};
