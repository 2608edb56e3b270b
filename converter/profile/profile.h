// A profile in memory. Its tables are those of profile.proto, and refer to each other by id:
//
//     sample --> locations --> mapping
//        |           +-------> lines --> function
//        +-----> label set
//
// convert/ fills one and formats/ writes it. The rest of this folder makes profiles from profiles
// (merge.h, split.h, fold_aslr.h), always by copying samples through transfer.h.
//
// Equal things are stored once, and the ids given out mean nothing outside: writers number
// everything afresh by content, so the order of additions does not show.
//
// Running out of memory, or past the limit, sticks, like a cursor's overrun: additions then return
// 0 and do nothing, and `failed` is set. Not thread-safe.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/interner_feed.h"

// Every sample has a value in every column, here and in pprof: this many take 2 GiB.
enum {
	MAX_PROFILE_VALUES = 1 << 28
};

// Members called "string" below are results of profile_add_string(); 0 is the empty string.
// Mappings, functions and locations are numbered from 1, and 0 is none.

struct profile_mapping {
	uint64_t start, limit, offset;
	uint64_t instance;	 // keeps apart run-time code at one address; 0 for a file
	uint32_t file, build_id; // strings
};

// What is known of a mapping beyond its identity. Unless it has functions, file names or line
// numbers, pprof tries to name its addresses itself (internal/symbolizer/symbolizer.go).
struct profile_mapping_facts {
	uint32_t main_rank; // the highest is the main program's
	bool has_functions, has_filenames, has_line_numbers, has_inline_frames;
};

struct profile_function {
	uint32_t name, system_name, file; // strings
	uint32_t start_line;
};

struct profile_line {
	uint32_t function;
	uint32_t line, column;
	uint32_t discriminator; // only in a profile of executions
};

// Locations are equal when mapping and address are. Without a mapping, the lines count as well.
struct profile_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t line_count;
	const struct profile_line *lines; // innermost first
};

struct profile_label {
	uint32_t key;  // string
	uint32_t text; // string; 0 for a number
	int64_t number;
};

#define NO_SUCH_COLUMN UINT32_MAX

struct profile_column {
	uint32_t name, unit; // strings
	bool stands_for_cpu; // in a sum: it was `cpu` in the inputs that had it
};

struct profile_sample {
	const uint32_t *locations; // leaf first
	uint32_t depth;
	uint32_t labels; // from profile_add_labels(); 0 is the empty set
	const int64_t *values;
};

struct profile {
	struct profile_column *columns;
	uint32_t column_count;
	uint32_t default_column;
	uint32_t period_column; // the column whose name and unit `period` has
	int64_t period;
	int64_t time_nanos, duration_nanos;
	// A string. Without a unit, pprof drops a numeric label that is 0 (postDecode in its
	// profile/encode.go).
	uint32_t number_unit;
	size_t max_samples;
	bool failed;

	struct interner strings, functions, label_sets;
	INTERNER_OF(struct profile_mapping_facts) mappings;
	INTERNER_OF(struct profile_location) locations; // by address and mapping
	struct interner samples; // label set and locations -> an int64_t for each column
	struct interner_feed queued_samples;
	struct {
		uint32_t *items;
		size_t count, capacity;
	} sample_key;
	struct arena arena;
};

// Fill in `columns` afterwards. NULL when memory ran out.
struct profile *profile_new(uint32_t column_count);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile_free, struct profile)
// Why it has failed, or NULL.
MUST_USE struct error *profile_check(const struct profile *profile);
// Makes room for this many in all, so that the tables need not grow step by step. False when memory
// ran out.
MUST_USE bool profile_reserve(struct profile *profile, size_t samples, size_t locations);

// Bad UTF-8, which proto3 forbids in a string, and control characters are spelled \xNN.
uint32_t profile_add_string(struct profile *profile, const char *text);
// The facts of equal mappings are combined.
uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping,
			     const struct profile_mapping_facts *facts);
uint32_t profile_add_function(struct profile *profile, const struct profile_function *function);
// Of equal locations, the first with lines supplies them.
uint32_t profile_add_location(struct profile *profile, const struct profile_location *location);
// For a location with a mapping that will soon be added.
void profile_prefetch_location(const struct profile *profile, uint64_t address, uint32_t mapping);
// Give equal sets in one order.
uint32_t profile_add_labels(struct profile *profile, const struct profile_label *labels,
			    size_t count);
// The values of samples with equal stacks and labels add up, stopping at the limits of int64_t.
void profile_add_sample(struct profile *profile, const struct profile_sample *sample);

// The same, faster for many: the samples count only after profile_flush_samples().
void profile_queue_sample(struct profile *profile, const struct profile_sample *sample);
void profile_flush_samples(struct profile *profile);

// For samples that several threads have summed, each in a profile of its own but with the ids of
// this one. None may equal one that it has. Afterwards no sample may be added.
void profile_take_samples(struct profile *profile, struct profile *part);

// Ends the building, and frees what only served it. Afterwards nothing may be added, but the
// profile can still be read, written, split and copied from. It may be called again.
void profile_freeze(struct profile *profile);

// Reading back. Ids run up to the `count` of their table; samples are indexed from 0.
const char *profile_string(const struct profile *profile, uint32_t id);
const struct profile_mapping *profile_mapping(const struct profile *profile, uint32_t id);
const struct profile_mapping_facts *profile_mapping_facts(const struct profile *profile,
							  uint32_t id);
const struct profile_function *profile_function(const struct profile *profile, uint32_t id);
const struct profile_location *profile_location(const struct profile *profile, uint32_t id);
const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
					   size_t *count);
// NO_SUCH_COLUMN if it has none of that name.
uint32_t profile_find_column(const struct profile *profile, const char *name);
struct profile_sample profile_sample(const struct profile *profile, size_t index);
