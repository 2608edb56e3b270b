// What only the order of records can tell about a sample. Most samples need no note.
#pragma once

#include "perfdata/sample.h"

struct counter_share {
	uint64_t id;
	uint64_t value; // the running total at first, and then its growth
	uint32_t event;
};

struct sample_note {
	uint32_t tid;

	uint64_t off_cpu; // nanoseconds, from the switch that the sample was taken at
	bool marks_switch;
	bool names_next_task;
	uint32_t next_tid;

	bool is_deferred;
	uint64_t cookie;
	struct span deferred_chain; // owned
	struct sample_note *next_deferred;

	// A note may have to wait for records far ahead. When the last wait ends, `on_ready` is
	// called, if it has been set.
	unsigned waits;
	void (*on_ready)(struct sample_note *note);
	void *owner;

	size_t counter_count;
	struct counter_share counters[];
};

static inline void sample_note_end_wait(struct sample_note *note)
{
	if (!--note->waits && note->on_ready)
		note->on_ready(note);
}

static inline void sample_note_free(struct sample_note *note)
{
	if (note)
		free((void *)note->deferred_chain.data);
	free(note);
}
