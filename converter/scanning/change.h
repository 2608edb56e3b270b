// A record whose order matters, parsed so that it can wait for its time.
#pragma once

#include "scanning/counts.h"
#include "summing/chunk.h"
#include "summing/context.h"

enum change_kind {
	CHANGE_NONE,
	CHANGE_MMAP,
	CHANGE_KSYMBOL,
	CHANGE_COMM,
	CHANGE_FORK,
	CHANGE_LAST_OF_VIEWS = CHANGE_FORK, // these alter what a sample sees
	CHANGE_EXIT,
	CHANGE_SWITCH,
	CHANGE_DEFERRED_CHAIN,
	CHANGE_LOST,
	CHANGE_LOST_SAMPLES,
	CHANGE_SAMPLE, // one that needs a note
};

// Spans point to bytes that follow the struct, with a NUL after them.
struct change {
	enum change_kind kind;
	uint16_t misc;
	uint32_t pid, tid, cpu; // where it happened
	struct moment moment;
	union {
		struct mmap_record mmap;
		struct ksymbol_record ksymbol;
		struct comm_record comm;
		struct fork_record fork; // an exit too
		struct {
			uint64_t cookie;
			struct span chain;
		} deferred;
		struct {
			uint64_t count;
			bool has_time;
		} lost;
		struct sample_note *note; // the change is one of its waits
	};
};

// For any type but RECORD_SAMPLE.
enum change_kind change_kind_of(uint32_t record_type);

// Whether the samples of an event may need notes.
static inline bool event_needs_notes(const struct sum_context *context, const struct event *event)
{
	return (event->attr.sample_type & SAMPLE_READ) || event->attr.defer_callchain ||
	       context->catalog.events[event->index].marks_switch;
}

// These leave `ret` NULL for a record that changes nothing, and for one that is damaged, which is
// counted. Release it with free().
MUST_USE struct error *change_from_record(const struct sum_context *context,
					  const struct record *record, uint64_t place,
					  struct scan_counts *counts, struct change **ret);
// For the sample `at` bytes into the chunk, which gets its note.
MUST_USE struct error *change_from_sample(const struct sum_context *context, struct chunk *chunk,
					  size_t at, const struct record *record,
					  struct scan_counts *counts, struct change **ret);
