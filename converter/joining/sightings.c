#include "joining/sightings.h"

#include "base/memory.h"

// For a usual chunk, so that its steps need not be moved as they grow.
enum {
	FIRST_STEP_CAPACITY = 7168
};

void sightings_add(struct sightings **sightings, struct sighting sighting, struct trail trail)
{
	struct sightings *to = *sightings = *sightings ?: memory_new(1, sizeof(*to));

	sighting.first_step = to ? (uint32_t)to->steps.count : 0;
	sighting.step_count = trail.count;
	sighting.is_cut = trail_step_is_cut(&trail.steps[trail.count - 1]);
	if (!to ||
	    !ARRAY_RESERVE(&to->steps, MAX(to->steps.count + trail.count, FIRST_STEP_CAPACITY)) ||
	    !ARRAY_PUSH(to, sighting)) {
		sample_note_free(sighting.cut);
		return;
	}
	memcpy(to->steps.items + to->steps.count, trail.steps, trail.count * sizeof(*trail.steps));
	to->steps.count += trail.count;
	to->cut_count += sighting.cut != NULL;
	to->times.first =
		to->count > 1 ? MIN(to->times.first, sighting.moment.time) : sighting.moment.time;
	to->times.last = MAX(to->times.last, sighting.moment.time);
}

void sightings_free(struct sightings *sightings)
{
	if (!sightings)
		return;
	for (size_t i = 0; sightings->cut_count && i < sightings->count; i++)
		sample_note_free(sightings->items[i].cut);
	free(sightings->items);
	free(sightings->steps.items);
	free(sightings);
}
