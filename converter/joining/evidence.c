#include "joining/evidence.h"

#include "base/arithmetic.h"
#include "base/memory.h"

enum {
	SAMPLES_HEARD = 128, // on either side of a cut one
	STEPS_PER_BUCKET = 8,
	MAX_BUCKETS = 1 << 13,
};

static bool add_call(struct evidence *evidence, const struct slot *slot,
		     const struct trail_step *caller)
{
	const uint64_t key[] = { slot->key.function, caller->pc };
	bool is_new;
	struct call *call = INTERNER_ADD(&evidence->calls, key, &is_new);

	if (is_new) {
		*call = (struct call){ caller->pc, slot_of(caller), slot->function->calls };
		call->from.base -= slot->key.base;
		slot->function->calls = call;
		slot->function->call_count++;
	}
	return call;
}

static struct slot **recent_place(struct evidence *evidence, struct slot_key key)
{
	return &evidence->recent[key.base / 16 % COUNT_OF(evidence->recent)];
}

static bool slot_is(const struct slot *slot, struct slot_key key)
{
	return slot && slot->key.function == key.function && slot->key.base == key.base;
}

// `last` is that of the sighting before, or NULL. Returns NULL when memory ran out.
static struct slot *add_slot(struct evidence *evidence, struct slot_key key,
			     const struct slot *last)
{
	struct slot **recent = recent_place(evidence, key);
	bool is_new;

	if (slot_is(*recent, key))
		return *recent;

	struct slot *slot = *recent = INTERNER_ADD(&evidence->slots, key, &is_new);
	if (slot && is_new) {
		slot->key = key;
		slot->function = last && last->key.function == key.function
					 ? last->function
					 : INTERNER_ADD(&evidence->functions, key.function, NULL);
	}
	return slot && slot->function ? slot : NULL;
}

static bool count_sighting(struct evidence *evidence, struct slot *slot,
			   const struct trail_step *caller)
{
	if (slot->count++ && slot->last_caller == caller->pc)
		return true;
	slot->changes += slot->count > 1;
	slot->last_caller = caller->pc;
	return add_call(evidence, slot, caller);
}

static bool study(struct evidence *evidence, struct bucket *bucket)
{
	struct step_place *places = evidence->places + bucket->first;
	const size_t first_slot = evidence->slots.count;
	struct slot *slot = NULL;
	AUTO(free) struct {
		struct step_place place;
		struct slot *slot;
	} *found = memory_new_raw(bucket->count, sizeof(*found));
	if (!found)
		return false;

	for (uint32_t i = 0; i < bucket->count; i++) {
		const struct trail_step *caller = caller_in(evidence, &places[i]);

		found[i].place = places[i];
		found[i].slot = slot = add_slot(evidence, slot_of(caller - 1), slot);
		if (!slot || !count_sighting(evidence, slot, caller))
			return false;
	}
	// Each slot's share of the bucket is filled from its end.
	for (size_t id = first_slot; id < evidence->slots.count; id++) {
		slot = INTERNER_AT(&evidence->slots, id);
		slot->sightings = places += slot->count;
	}
	for (uint32_t i = bucket->count; i--;)
		*--found[i].slot->sightings = found[i].place;
	bucket->is_studied = true;
	return true;
}

static struct bucket *bucket_of(const struct evidence *evidence, struct slot_key key)
{
	return &evidence->buckets[scatter(key.function) >> 40 & evidence->bucket_mask];
}

struct slot *evidence_slot(struct evidence *evidence, struct slot_key key)
{
	struct bucket *bucket = bucket_of(evidence, key);
	struct slot **recent = recent_place(evidence, key);

	evidence->failed = evidence->failed || (!bucket->is_studied && !study(evidence, bucket));
	if (evidence->failed)
		return NULL;
	if (!slot_is(*recent, key))
		*recent = INTERNER_FIND(&evidence->slots, key);
	return *recent;
}

// So that a few cut samples cost little, only those around them are heard, and those of an event
// with a larger dump. Sets how many sightings each witness gives, and returns their sum.
static size_t choose_heard(const struct evidence *evidence, uint32_t *counts)
{
	const struct witness *witnesses = evidence->witnesses;
	const uint32_t count = evidence->witness_count;
	uint32_t smallest_dump = UINT32_MAX, heard_until = 0;
	size_t total = 0;

	for (uint32_t i = 0; i < count; i++)
		smallest_dump = MIN(smallest_dump, witnesses[i].dump_size);
	for (uint32_t i = 0, ahead = 0; i < count; i++) {
		for (; ahead < MIN(i + SAMPLES_HEARD, count); ahead++)
			heard_until = witnesses[ahead].is_cut ? ahead + SAMPLES_HEARD : heard_until;
		if (i < heard_until || witnesses[i].dump_size != smallest_dump)
			counts[i] = witnesses[i].trail.count - 1;
		total += counts[i];
	}
	return total;
}

static bool gather(struct evidence *evidence)
{
	const struct witness *witnesses = evidence->witnesses;
	AUTO(free) uint32_t *counts = memory_new(evidence->witness_count, sizeof(*counts));
	if (!counts)
		return false;

	const size_t total = choose_heard(evidence, counts);
	size_t bucket_count = 1;
	while (bucket_count < MIN(total / STEPS_PER_BUCKET, MAX_BUCKETS))
		bucket_count *= 2;
	evidence->bucket_mask = bucket_count - 1;
	evidence->buckets = memory_new(bucket_count, sizeof(*evidence->buckets));
	evidence->places = memory_new_raw(total, sizeof(*evidence->places));
	if (!evidence->buckets || !evidence->places)
		return false;

	for (uint32_t i = 0; i < evidence->witness_count; i++) {
		for (uint32_t step = 0; step < counts[i]; step++)
			bucket_of(evidence, slot_of(&witnesses[i].trail.steps[step]))->count++;
	}
	// Each bucket is filled from its end.
	for (uint32_t i = 0, end = 0; i < bucket_count; i++)
		evidence->buckets[i].first = end += evidence->buckets[i].count;
	for (uint32_t i = evidence->witness_count; i--;) {
		for (uint32_t step = counts[i]; step--;) {
			struct bucket *bucket =
				bucket_of(evidence, slot_of(&witnesses[i].trail.steps[step]));
			evidence->places[--bucket->first] = (struct step_place){ i, step };
		}
	}
	return true;
}

void evidence_release(struct evidence *evidence)
{
	interner_release(&evidence->functions.table);
	interner_release(&evidence->calls.table);
	interner_release(&evidence->slots.table);
	free(evidence->buckets);
	free(evidence->places);
}

static int compare_witnesses(const void *a, const void *b)
{
	const struct witness *first = a, *second = b;

	return moment_precedes(second->moment, first->moment) -
	       moment_precedes(first->moment, second->moment);
}

bool evidence_gather(struct evidence *evidence, struct witness_list *witnesses)
{
	array_sort(witnesses->items, witnesses->count, sizeof(*witnesses->items),
		   compare_witnesses);
	*evidence =
		(struct evidence){ witnesses->items, .witness_count = (uint32_t)witnesses->count };
	return gather(evidence);
}

// A walk that stopped below the slot, for whatever reason, says nothing about it.
static bool is_break(const struct witness *witness, const struct slot *slot)
{
	const struct trail_step *last = &witness->trail.steps[witness->trail.count - 1];

	if (last->end == UNWIND_COMPLETE)
		return true;
	last -= !last->base && witness->trail.count > 1;
	if (last->base == slot->key.base)
		return slot_of(last).function != slot->key.function;
	return last->base && is_above(last->base, (uint32_t)slot->key.base);
}

struct gap evidence_gap(const struct evidence *evidence, struct slot *slot, uint32_t start,
			uint32_t end)
{
	struct gap gap = { start, end, start, end };

	if (slot->gap.start == start && slot->gap.end == end)
		return slot->gap;
	while (gap.first_break < end && !is_break(&evidence->witnesses[gap.first_break], slot))
		gap.first_break++;
	if (gap.first_break == end)
		gap.past_last_break = start;
	while (gap.past_last_break > start &&
	       !is_break(&evidence->witnesses[gap.past_last_break - 1], slot))
		gap.past_last_break--;
	return slot->gap = gap;
}
