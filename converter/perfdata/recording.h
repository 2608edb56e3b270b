// What a recording says about itself: its events, its machine, the build IDs of its binaries.
//
// A file states all this in its header. A pipe sends it as records, so it can grow while reading.
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/interner.h"
#include "base/warnings.h"
#include "perfdata/attr.h"
#include "perfdata/stored_files.h"

enum {
	MAX_EVENTS = 4096
};

struct event {
	struct attr attr;
	uint32_t index;
	const char *name; // NULL if none was recorded
};

// How a counter of cycles becomes the recording's time.
struct time_conversion {
	uint64_t shift, multiplier, zero, cycles, mask;
	bool is_short;
};

struct recording {
	bool big_endian;
	struct {
		struct event **items;
		size_t count, capacity;
	} events;

	// NULL or 0 where the recording is silent.
	const char *host_name, *kernel_release, *machine;
	uint32_t elf_machine;
	uint32_t branch_depth; // how many branches the hardware keeps
	struct build_id kernel_id;
	uint64_t first_sample_time, last_sample_time;
	uint64_t wall_clock_time, wall_clock_reference; // one moment, on both clocks
	struct time_conversion time_conversion;
	struct span tracing_data;
	struct span early_event_names; // the feature, if a pipe sent it before its events
	const char *kcore_folder;
	int64_t creation_time, modification_time; // of its file, in nanoseconds since the epoch

	bool is_statistics;	// made by perf stat
	bool is_directory;	// its records are in data.N files
	bool is_one_of_several; // perf went on from one file to the next
	bool has_switch_records;
	bool is_per_task; // it followed chosen tasks, not whole CPUs

	struct {
		bool is_recorder;
		struct stored_files files;
		uint64_t lost_samples; // in its own buffer, of which no record tells
		struct buffer pieces;  // of a record that is too large to come whole
	} simpleperf;

	INTERNER_OF(struct event *) event_ids;		 // by sample id
	INTERNER_OF(const struct listed_id *) build_ids; // by path
	INTERNER_OF(const char *) pmu_names;		 // by attr type
	struct arena arena;
};

void recording_init(struct recording *recording);
void recording_release(struct recording *recording);

// A copy that lives as long as the recording; empty if memory ran out.
struct span recording_keep(struct recording *recording, struct span bytes);

// `ids` is an array of 64-bit sample ids. An event has one for each CPU and thread that it was
// opened on.
MUST_USE struct error *recording_add_event(struct recording *recording, struct span attr,
					   struct span ids);
// NULL for an id that no event has.
struct event *recording_event_by_id(const struct recording *recording, uint64_t id);
// Returns the recording's copy of the path; NULL if the ID is no news, or memory ran out.
const char *recording_add_build_id(struct recording *recording, struct span path,
				   const struct build_id *id);
// NULL if none was recorded.
const struct listed_id *recording_build_ids(const struct recording *recording, const char *path);
const char *recording_pmu_name(const struct recording *recording, uint32_t type);
// Whether it was made with --buildid-mmap.
bool recording_asks_for_build_ids(const struct recording *recording);
