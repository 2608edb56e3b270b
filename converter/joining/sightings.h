// What the dumps of one job's samples showed. A worker fills it, and then gives it to the joiner.
#pragma once

#include "events/sample_note.h"
#include "events/selection.h"
#include "unwind/stack.h"

struct sighting {
	uint64_t life; // as in struct task_view
	struct moment moment;
	uint32_t tid, dump_size;
	bool is_cut;
	uint32_t first_step, step_count;
	uint32_t shared_count; // of its steps: the outermost, which only the sighting before holds
	struct sample_note *cut; // owned; the sample, if it waits to be completed
};

struct step_list {
	struct trail_step *items;
	size_t count, capacity;
};

// Most are never looked at, so they are kept small until they are: whole trails of a deep recursion
// would take as much memory as its dumps.
struct sightings {
	struct sighting *items;
	size_t count, capacity;
	struct step_list steps;
	struct step_list last_trail; // root first
	size_t shared_count, cut_count;
	bool has_cut; // though it may have been completed since
	struct interval times;

	// For the joiner.
	uint64_t epoch;
	struct sightings *next;
};

// Makes `*sightings` if it is NULL. Takes `sighting.cut`, and fills in what the trail tells. A
// failure to allocate is counted, and otherwise silent.
void sightings_add(struct sightings **sightings, struct sighting sighting, struct trail trail);
// Gives each sighting all its steps. Add no more afterwards. False when memory ran out.
MUST_USE bool sightings_unpack(struct sightings *sightings);
void sightings_free(struct sightings *sightings);
DEFINE_AUTO(sightings_free, struct sightings)

// Whether a trail's last step is one from which another sample might lead on.
static inline bool trail_step_is_cut(const struct trail_step *step)
{
	return step->base && (step->end == UNWIND_DUMP_EXHAUSTED || step->end == UNWIND_NO_DUMP ||
			      step->end == UNWIND_TOO_DEEP);
}
