#include "joining/sightings.h"

#include "base/memory.h"

// Room for those of a usual chunk. Growing step by step would cost more than all the rest.
enum {
	USUAL_SIGHTINGS = 128,
	USUAL_STEPS = 2048,
	USUAL_DEPTH = 256,
};

static bool steps_are_equal(const struct trail_step *a, const struct trail_step *b)
{
	return !memcmp(a, b, sizeof(*a));
}

void sightings_add(struct sightings **sightings, struct sighting sighting, struct trail trail)
{
	struct sightings *to = *sightings = *sightings ?: memory_new(1, sizeof(*to));

	if (!to || !ARRAY_RESERVE(&to->steps, MAX(to->steps.count + trail.count, USUAL_STEPS)) ||
	    !ARRAY_RESERVE(&to->last_trail, MAX(trail.count, USUAL_DEPTH)) ||
	    !ARRAY_RESERVE(to, MAX(to->count + 1, USUAL_SIGHTINGS))) {
		sample_note_free(sighting.cut);
		return;
	}

	const struct trail_step *root = &trail.steps[trail.count - 1];
	struct trail_step *last = to->last_trail.items;
	const size_t most_shared = MIN(to->last_trail.count, trail.count);
	uint32_t shared = 0;

	while (shared < most_shared && steps_are_equal(&last[shared], root - shared))
		shared++;
	for (uint32_t i = shared; i < trail.count; i++)
		last[i] = *(root - i);
	to->last_trail.count = trail.count;
	memcpy(to->steps.items + to->steps.count, trail.steps,
	       (trail.count - shared) * sizeof(*root));

	sighting.first_step = (uint32_t)to->steps.count;
	sighting.step_count = trail.count;
	sighting.shared_count = shared;
	sighting.is_cut = trail_step_is_cut(root);
	to->times.first =
		to->count ? MIN(to->times.first, sighting.moment.time) : sighting.moment.time;
	to->times.last = MAX(to->times.last, sighting.moment.time);
	to->steps.count += trail.count - shared;
	to->shared_count += shared;
	to->has_cut |= sighting.is_cut;
	to->cut_count += sighting.cut != NULL;
	to->items[to->count++] = sighting;
}

bool sightings_unpack(struct sightings *sightings)
{
	if (!sightings->shared_count)
		return true;

	const size_t count = sightings->steps.count + sightings->shared_count;
	struct trail_step *steps = memory_new_raw(count, sizeof(*steps)), *at = steps;
	if (!steps)
		return false;

	for (struct sighting *each = sightings->items; each < sightings->items + sightings->count;
	     each++) {
		const uint32_t own = each->step_count - each->shared_count;

		memcpy(at, sightings->steps.items + each->first_step, own * sizeof(*at));
		memcpy(at + own, at - each->shared_count, each->shared_count * sizeof(*at));
		each->first_step = (uint32_t)(at - steps);
		each->shared_count = 0;
		at += each->step_count;
	}
	free(sightings->steps.items);
	sightings->steps = (struct step_list){ steps, count, count };
	sightings->shared_count = 0;
	return true;
}

void sightings_free(struct sightings *sightings)
{
	if (!sightings)
		return;
	for (size_t i = 0; i < sightings->count; i++)
		sample_note_free(sightings->items[i].cut);
	free(sightings->items);
	free(sightings->steps.items);
	free(sightings->last_trail.items);
	free(sightings);
}
