// The records whose order matters: they wait in a queue, and take effect in order of time.
#pragma once

#include "convert/setup.h"
#include "events/counters.h"
#include "events/deferred.h"

enum change_kind {
	CHANGE_MMAP,
	CHANGE_KSYMBOL,
	CHANGE_COMM,
	CHANGE_FORK,
	CHANGE_LAST_OF_TIMELINE = CHANGE_FORK,
	CHANGE_EXIT,
	CHANGE_SWITCH,
	CHANGE_DEFERRED_CHAIN,
	CHANGE_SAMPLE,
};

// Spans point to bytes that follow the struct, with a NUL after them.
struct change {
	enum change_kind kind;
	uint16_t misc;
	struct departure when; // the task that it happened in, and the time
	uint64_t place;	       // see struct moment
	union {
		struct mmap_record mmap;
		struct ksymbol_record ksymbol;
		struct comm_record comm;
		struct fork_record fork; // an exit too
		struct {
			uint64_t cookie;
			struct span chain;
		} deferred;
		struct sample_note *note;
	};
};

static inline struct moment change_moment(const struct change *change)
{
	return (struct moment){ change->when.time, change->place };
}

struct changes {
	struct setup *setup;
	struct time_queue queue;
	struct counter_tracker counters;
	struct deferred_tracker deferred;
	struct off_cpu_tracker off_cpu;
	uint64_t serial; // of code made at run time
	struct interner jitdumps;
};

// Reads a record of one of these kinds. `ret` is NULL for any other, and for one that is damaged,
// which is counted. Release it with free().
MUST_USE struct error *change_read(struct conversion *conversion, const struct record *record,
				   struct change **ret);

MUST_USE struct error *changes_apply(struct changes *changes, const struct change *change);
// Takes the change.
MUST_USE struct error *changes_enqueue(struct changes *changes, struct change *change);
// Applies the queued changes up to `time`.
MUST_USE struct error *changes_advance(struct changes *changes, uint64_t time);
// Ends the waits of samples for records that will not come, and releases all memory.
void changes_finish(struct changes *changes);
