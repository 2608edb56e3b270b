// What one thread sums with. A worker's unwind rules last as long as the input; its tally is taken
// from it at the end of each window.
#pragma once

#include "joining/sightings.h"
#include "summing/chunk.h"
#include "summing/tally.h"

struct worker;

// NULL when memory ran out.
struct worker *worker_new(const struct sum_context *context);
void worker_free(struct worker *worker);

// Both look at the timeline as it was at `sequence`. They fail only when there is no memory for a
// tally; later shortages are just counted.
MUST_USE struct error *worker_sum_chunk(struct worker *worker, const struct chunk *chunk,
					uint64_t sequence);
MUST_USE struct error *worker_sum_notes(struct worker *worker, const struct note_list *notes,
					uint64_t sequence);

// What the dumps of its last job showed, or NULL.
struct sightings *worker_take_sightings(struct worker *worker);
// All that it has summed since the last call, or NULL if that is nothing.
struct tally *worker_take_tally(struct worker *worker);
// For when the timeline has been collected.
void worker_forget_views(struct worker *worker);

// Roughly how many bytes its tally takes, and its tables of frames and rules.
size_t worker_tally_memory(const struct worker *worker);
size_t worker_cache_memory(const struct worker *worker);
