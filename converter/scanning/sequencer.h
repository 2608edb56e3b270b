// Plays what the scanner has read in order of time.
//
// It merges two queues. From one, chunks pass through their stages; from the other, changes take
// effect. A chunk therefore reaches a worker just when the timeline has got past its last sample.
// Every so often the sequencer stops the workers and has the timeline forget its past.
#pragma once

#include "perfdata/reader.h"
#include "scanning/changes.h"
#include "scanning/windows.h"

// Chunks end at other places in a file than in a pipe. So that a record which comes later than the
// rounds allow for has the same effect in both, samples go to the workers in batches of whole
// rounds. This is where one ends.
struct batch_mark {
	uint64_t position, time;
};

struct sequencer {
	struct target *target;
	const struct reader *reader;
	struct backlog backlog;
	struct waiting_chunk *filling; // the scanner's: not in the backlog yet; may be NULL
	struct changes changes;
	struct window_clock windows;
	bool window_has_contents;
	struct moment now; // all before it has been played
	uint64_t collected_at;
	struct batch_mark released; // later chunks are held back

	// The runtime that writes a jitdump may hold it in a buffer until it exits. So for one
	// profile of a stream, nothing past the mapping of a dump is played until the stream ends.
	bool awaits_jitdumps, is_awaiting;
};

void sequencer_init(struct sequencer *sequencer, struct target *target, struct reader *reader,
		    struct scan_counts *counts);
void sequencer_release(struct sequencer *sequencer);

// Plays everything up to `limit`, all of which must have been read. It stops short, and sets
// `ends_window`, when a window that has something in it is over.
MUST_USE struct error *sequencer_advance(struct sequencer *sequencer, uint64_t limit,
					 bool *ends_window);
// Once everything has been played: ends the waits for records that will not come.
MUST_USE struct error *sequencer_finish(struct sequencer *sequencer);
// Takes all that has been summed in the open window.
MUST_USE struct error *sequencer_close_window(struct sequencer *sequencer, struct tally_list *ret);

// A sample from before this time has missed its window, or the timeline has forgotten it.
static inline uint64_t sequencer_late_before(const struct sequencer *sequencer)
{
	return MAX(sequencer->windows.start, sequencer->target->timeline->forgotten_before.time);
}
