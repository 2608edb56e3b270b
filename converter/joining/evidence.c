#include "joining/evidence.h"

#include "base/memory.h"

enum {
	SAMPLES_HEARD = 128 // on either side of a cut one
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

// NULL when memory ran out.
static struct slot *add_slot(struct evidence *evidence, const struct trail_step *step)
{
	const struct slot_key key = slot_of(step);
	struct slot **recent = &evidence->recent[step->base / 16 % COUNT_OF(evidence->recent)];
	bool is_new;

	if (*recent && (*recent)->key.function == key.function && (*recent)->key.base == key.base)
		return *recent;

	struct slot *slot = *recent = INTERNER_ADD(&evidence->slots, key, &is_new);
	if (slot && is_new)
		*slot = (struct slot){ key, INTERNER_ADD(&evidence->functions, key.function, NULL),
				       .id = (uint32_t)evidence->slots.count - 1 };
	return slot && slot->function ? slot : NULL;
}

static bool add_sighting(struct evidence *evidence, uint32_t witness, uint32_t index)
{
	const struct trail_step *step = &evidence->witnesses[witness].trail.steps[index];
	struct slot *slot = add_slot(evidence, step);
	if (!slot)
		return false;

	if (!slot->count || slot->last_caller != step[1].pc) {
		slot->changes += slot->count > 0;
		slot->last_caller = step[1].pc;
		if (!add_call(evidence, slot, step + 1))
			return false;
	}
	slot->count++;
	return ARRAY_PUSH(&evidence->sightings,
			  (struct keyed){ slot->id, (uint64_t)witness << 32 | index });
}

// So that a few cut samples cost little, only those around them are heard, and those of an event
// with a larger dump.
static bool gather(struct evidence *evidence, size_t witness_count)
{
	const struct witness *witnesses = evidence->witnesses;
	uint32_t smallest_dump = UINT32_MAX, heard_until = 0;

	for (uint32_t i = 0; i < witness_count; i++)
		smallest_dump = MIN(smallest_dump, witnesses[i].dump_size);
	for (uint32_t i = 0, ahead = 0; i < witness_count; i++) {
		for (; ahead < MIN(i + SAMPLES_HEARD, witness_count); ahead++)
			heard_until = witnesses[ahead].is_cut ? ahead + SAMPLES_HEARD : heard_until;
		if (i >= heard_until && witnesses[i].dump_size == smallest_dump)
			continue;
		for (uint32_t step = 0; step + 1 < witnesses[i].trail.count; step++) {
			if (!add_sighting(evidence, i, step))
				return false;
		}
	}
	for (uint32_t id = 0, first = 0; id < evidence->slots.count; id++) {
		INTERNER_AT(&evidence->slots, id)->first = first;
		first += INTERNER_AT(&evidence->slots, id)->count;
	}
	return radix_sort(evidence->sightings.items, evidence->sightings.count);
}

void evidence_release(struct evidence *evidence)
{
	interner_release(&evidence->functions.table);
	interner_release(&evidence->calls.table);
	interner_release(&evidence->slots.table);
	free(evidence->sightings.items);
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
	return gather(evidence, witnesses->count);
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
