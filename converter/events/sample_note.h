// What only the order of records can tell about a sample. Most samples need no note.
//
// A note starts out with its sample's chunk. If it still waits for a later record when the chunk is
// summed, it is detached: it takes a copy of the sample along, and is summed when its last wait
// ends. So a task that sleeps for ever holds up nothing but its own sample.
#pragma once

#include "perfdata/sample.h"
#include "timeline/moment.h"
#include "unwind/trail.h"

struct counter_share {
	uint64_t id;
	uint64_t value; // the running total at first, and then its growth
	uint32_t event;
};

struct sample_note {
	uint32_t pid, tid, cpu;
	struct moment moment;

	uint64_t off_cpu; // nanoseconds, from the switch that the sample was taken at
	bool marks_switch;
	bool names_next_task;
	uint32_t next_tid;

	bool is_deferred;
	uint64_t cookie;
	struct span deferred_chain; // owned

	// For a sample that ran past its dump, once it is back from joining/.
	struct trail trail; // owned; it stands for the dump, which `record` no longer has
	bool is_joined;	    // the trail is longer than the dump gave

	unsigned waits;
	bool is_detached;	  // so it belongs to those waits
	bool is_counted;	  // in an earlier window, so only its off-CPU time is left
	struct record *record;	  // owned, once detached; NULL for a switch that had no sample
	struct sample_note *next; // in whichever list holds it

	size_t counter_count;
	struct counter_share counters[];
};

// Detached notes that wait no longer. A zeroed list is empty.
struct note_list {
	struct sample_note *first;
	size_t count;
};

// Takes the note.
void note_list_add(struct note_list *list, struct sample_note *note);
void note_list_release(struct note_list *list);

// These three give NULL when memory ran out.
struct sample_note *sample_note_new(size_t counter_count);
struct sample_note *sample_note_copy(const struct sample_note *note);
// A detached note for a sample that has a dump, but without that. `note` may be NULL.
struct sample_note *sample_note_without_dump(const struct sample_note *note,
					     const struct record *record,
					     const struct sample *sample);
// False when memory ran out.
MUST_USE bool sample_note_detach(struct sample_note *note, const struct record *record);
// A detached note goes to `ready` when its last wait ends.
void sample_note_end_wait(struct sample_note *note, struct note_list *ready);
// One that still waits is left to its waits.
void sample_note_free(struct sample_note *note);
DEFINE_AUTO(sample_note_free, struct sample_note)
