// Scanning reads the input once, on one thread, and yields a window of tallies at a time.
//
//     reader -> scanner -> backlog -> sequencer -+-> changes -> timeline, thread tracker
//               cuts        chunks     in order  |
//               chunks      wait       of time   +-> dispatcher -> workers -> tallies
//
// The scanner itself looks only at each record's header and time. Everything here lasts as long as
// the input: the reader, the timeline, the binaries, and the workers with their unwind rules.
#pragma once

#include "scanning/lookahead.h"
#include "scanning/sequencer.h"
#include "scanning/throttles.h"

struct scanner {
	struct reader reader;
	struct lookahead lookahead;
	struct timeline timeline;
	struct target target;
	struct sequencer sequencer;
	struct scan_counts counts; // since the last window
	struct throttles throttles;
	cgroup_paths cgroups;
	struct scan_progress *progress; // may be NULL

	uint64_t position;   // just past the last record
	uint64_t next_place; // just past the last sample
	bool chunk_has_untimed;

	uint64_t latest_time; // of all records so far
	uint64_t latest_real_time;
	uint64_t counted_from; // the first sample's time, and then that at which the last window
			       // was taken
	uint64_t round_limit;  // everything up to this time will have come when this round ends
	bool has_seen_round, has_seen_disorder;
	struct batch_mark batch; // the last that has ended
	uint64_t batch_size;	 // of the next, so far
	bool should_advance;
	uint64_t safe_time; // how far
};

// What one window has come to. It refers to the scanner, until scanner_end_window().
struct scanned_window {
	struct tally_list tallies;
	struct scan_counts counts;
	bool is_last;
	// On the recording's clock; 0 without --every. `end` is 0 if the input ended first.
	uint64_t origin, start, end;
};

// `path` is a file, a directory or "-". Close the scanner even after an error; it must not move.
// Errors do not name the input.
MUST_USE struct error *scanner_open(struct scanner *scanner, const char *path,
				    const struct scan_options *options, struct warnings *warnings,
				    struct scan_progress *progress);
void scanner_close(struct scanner *scanner);

// Reads on until a window is over, or the input is. Release the tallies whatever the outcome.
MUST_USE struct error *scanner_next_window(struct scanner *scanner, struct scanned_window *ret);
// Once the window has been written and its tallies released: frees what only they needed.
MUST_USE struct error *scanner_end_window(struct scanner *scanner);
