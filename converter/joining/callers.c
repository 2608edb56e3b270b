// A sighting of a slot, at whatever call within the function, tells a caller that it has had:
//
//                 earlier        cut sample       later
//     higher      main                            main
//                 parse           . . . .         emit       rivals, so the slot alone cannot tell
//     slot  -->   visit           visit           visit
//                                 walk
//     lower                       ... 8 KB
//
// A sighting with no break between itself and the cut sample is nearly always right. Any other is
// trusted only where the thread's samples show no rival. Each step up is judged afresh, and the
// first doubt ends the stack.
#include "joining/callers.h"

#include "base/bisect.h"
#include "base/memory.h"

enum {
	MAX_JOINED_STEPS = 2048,    // each is judged anew for every sample
	MAX_UNBROKEN_SAMPLES = 256, // a longer run may well hide a return
	CONTEXT_STEPS = 4,
	NEARBY_SIGHTINGS = 64, // on either side
	CLOSE_SAMPLES = 256,   // for a lone sighting beyond a break
	MAX_CALLS_TRIED = 256,

	// How many sightings outweigh a doubt. bench/suite/joins.py measures what they lead to.
	ENOUGH_SIGHTINGS = 4, // with no rival, of a function that has other callers elsewhere
	SIGHTINGS_PER_CHANGE = 64,
	PAIRS_PER_HIDDEN_CHANGE = 8,
	PAIRS_PER_HIDDEN_CHANGE_FOR_ONE_SIDE = 16,
	PAIRS_PER_BLIP = 100,
};

static void count_pairs(const struct evidence *evidence, struct slot *slot)
{
	const struct step_place *sightings = slot->sightings;
	bool followed_change = false;

	for (uint32_t i = 1; !slot->has_counted_pairs && i < slot->count; i++) {
		const uint32_t from = sightings[i - 1].witness, to = sightings[i].witness;
		const bool is_pair = to - from > 1 && to - from <= MAX_UNBROKEN_SAMPLES &&
				     evidence_gap(evidence, slot, from + 1, to).first_break == to;
		const bool is_change = is_pair && caller_in(evidence, &sightings[i - 1])->pc !=
							  caller_in(evidence, &sightings[i])->pc;

		slot->pairs += is_pair;
		slot->hidden_changes += is_change;
		slot->blips += is_change && followed_change;
		followed_change = is_pair ? is_change : followed_change;
	}
	slot->has_counted_pairs = true;
}

// The nearest sightings of a slot on either side of a cut sample. One may be NULL.
struct neighbours {
	const struct step_place *before, *after;
	bool is_broken_before, is_broken_after; // so is a side without a sighting
	bool reaches_before, reaches_after;	// not broken, and near enough for that to count
};

// `earlier` of the slot's sightings come before the sample `cut`.
static struct neighbours find_neighbours(const struct evidence *evidence, struct slot *slot,
					 size_t earlier, uint32_t cut)
{
	const struct step_place *sightings = slot->sightings;
	struct neighbours near = { earlier ? &sightings[earlier - 1] : NULL,
				   .after = earlier < slot->count ? &sightings[earlier] : NULL };
	const struct gap gap =
		evidence_gap(evidence, slot, near.before ? near.before->witness + 1 : 0,
			     near.after ? near.after->witness : evidence->witness_count);

	near.is_broken_before = !near.before || gap.first_break < cut;
	near.is_broken_after = !near.after || gap.past_last_break > cut + 1;
	near.reaches_before = !near.is_broken_before && cut - gap.start < MAX_UNBROKEN_SAMPLES;
	near.reaches_after = !near.is_broken_after && gap.end - cut <= MAX_UNBROKEN_SAMPLES;
	return near;
}

static const struct step_place *choose_among_rivals(const struct evidence *evidence,
						    struct slot *slot, struct neighbours near)
{
	const bool agree =
		near.before && near.after &&
		caller_in(evidence, near.before)->pc == caller_in(evidence, near.after)->pc;

	count_pairs(evidence, slot);
	if (((near.reaches_before && near.is_broken_after) ||
	     (near.reaches_after && near.is_broken_before)) &&
	    slot->hidden_changes * PAIRS_PER_HIDDEN_CHANGE_FOR_ONE_SIDE <= slot->pairs)
		return near.reaches_before ? near.before : near.after;
	if (!agree)
		return NULL;
	if (near.reaches_before && near.reaches_after &&
	    slot->hidden_changes * PAIRS_PER_HIDDEN_CHANGE <= slot->pairs &&
	    slot->blips * PAIRS_PER_BLIP <= slot->pairs)
		return near.before;
	return (uint64_t)slot->changes * SIGHTINGS_PER_CHANGE <= slot->count ? near.before : NULL;
}

struct sighting_range {
	const struct step_place *first, *end;
};

// Whether a witness saw the same calls under the slot as `stack` has, whose last step that is.
static bool shares_context(const struct evidence *evidence, const struct step_place *sighting,
			   struct trail stack)
{
	const struct trail_step *theirs = caller_in(evidence, sighting) - 1,
				*ours = &stack.steps[stack.count - 1];

	if (sighting->index + 1 < CONTEXT_STEPS || stack.count < CONTEXT_STEPS)
		return false;
	for (int i = 0; i < CONTEXT_STEPS; i++) {
		if (theirs[-i].pc != ours[-i].pc || theirs[-i].base != ours[-i].base)
			return false;
	}
	return true;
}

// Rivals often differ in what runs below the slot. Then only those that had the same count.
static const struct step_place *choose_by_context(const struct evidence *evidence,
						  struct sighting_range range,
						  struct neighbours near, struct trail stack)
{
	const struct step_place *chosen = NULL;
	uint32_t count = 0;
	bool reaches = false;

	for (const struct step_place *each = range.first; each < range.end; each++) {
		if (!shares_context(evidence, each, stack))
			continue;
		if (chosen && caller_in(evidence, chosen)->pc != caller_in(evidence, each)->pc)
			return NULL;
		chosen = each;
		count++;
		reaches |= (chosen == near.before && near.reaches_before) ||
			   (chosen == near.after && near.reaches_after);
	}
	return reaches || count >= ENOUGH_SIGHTINGS ? chosen : NULL;
}

// Whether another of the function's calls would put its caller in a slot that was seen.
static bool another_call_fits(struct evidence *evidence, const struct slot *slot)
{
	if (slot->function->call_count > MAX_CALLS_TRIED)
		return true;
	for (const struct call *call = slot->function->calls; call; call = call->next) {
		const struct slot_key key = { call->from.function,
					      (uint32_t)(slot->key.base + call->from.base) };
		if (call->pc != slot->last_caller && evidence_slot(evidence, key))
			return true;
	}
	return false;
}

static bool has_close_neighbour(struct neighbours near, uint32_t cut)
{
	return (near.before && cut - near.before->witness < CLOSE_SAMPLES) ||
	       (near.after && near.after->witness - cut < CLOSE_SAMPLES);
}

// If the rivals are all calls in one function, at least that is certain. This is its usual call.
static const struct step_place *choose_within_caller(const struct evidence *evidence,
						     struct sighting_range range)
{
	const struct slot_key caller = slot_of(caller_in(evidence, range.first));
	const struct step_place *leader = range.first;
	uint32_t lead = 0;

	for (const struct step_place *each = range.first; each < range.end; each++) {
		const struct trail_step *step = caller_in(evidence, each);
		if (slot_of(step).function != caller.function || step->base != caller.base)
			return NULL;
		leader = lead ? leader : each;
		lead = step->pc == caller_in(evidence, leader)->pc ? lead + 1 : lead - 1;
	}
	return range.end - range.first >= ENOUGH_SIGHTINGS ? leader : NULL;
}

// The sighting whose caller can be trusted for the sample `cut`, or NULL.
static const struct step_place *choose(struct evidence *evidence, struct slot *slot, uint32_t cut,
				       struct trail stack)
{
	const struct step_place *sightings = slot->sightings;
	// A signal can come anywhere, so having come there before means nothing.
	const bool is_in_handler = caller_in(evidence, sightings)->is_interrupted;

	if (!slot->changes && !is_in_handler &&
	    (slot->function->call_count == 1 || slot->count >= ENOUGH_SIGHTINGS))
		return sightings;

	const size_t earlier = BISECT(i, slot->count, sightings[i].witness < cut);
	const struct neighbours near = find_neighbours(evidence, slot, earlier, cut);
	if (is_in_handler && !(near.reaches_before && near.reaches_after))
		return NULL;
	if (!slot->changes &&
	    (near.reaches_before || near.reaches_after ||
	     (has_close_neighbour(near, cut) && !another_call_fits(evidence, slot))))
		return sightings;

	const struct sighting_range around = { sightings + earlier - MIN(earlier, NEARBY_SIGHTINGS),
					       sightings + MIN(earlier + NEARBY_SIGHTINGS,
							       slot->count) };
	const struct step_place *chosen =
		slot->changes ? choose_among_rivals(evidence, slot, near) : NULL;

	chosen = chosen ?: choose_by_context(evidence, around, near, stack);
	// No other way of recording would get past a page that the kernel could not read.
	if (!chosen && stack.steps[stack.count - 1].end == UNWIND_NO_DUMP)
		return choose_within_caller(evidence, around);
	return chosen;
}

// `stack` is a copy of the trail of the witness `cut`, with room for MAX_JOINED_STEPS more.
static void add_callers(struct evidence *evidence, uint32_t cut, struct trail *stack)
{
	const struct trail_step *last = &stack->steps[stack->count - 1];
	const uint8_t own_end = last->end;

	for (const uint32_t limit = stack->count + MAX_JOINED_STEPS;
	     stack->count < limit && trail_step_is_cut(last);) {
		struct slot *slot = evidence_slot(evidence, slot_of(last));
		const struct step_place *sighting =
			slot ? choose(evidence, slot, cut, *stack) : NULL;
		if (!sighting)
			return;

		const struct trail *lender = &evidence->witnesses[sighting->witness].trail;
		const struct trail_step *caller = caller_in(evidence, sighting);
		const bool ends_there =
			caller == &lender->steps[lender->count - 1] && !trail_step_is_cut(caller);
		if (!ends_there && !caller->is_interrupted && !is_above(caller->base, last->base))
			return;
		stack->steps[stack->count] = *caller;
		if (!ends_there)
			stack->steps[stack->count].end = own_end;
		last = &stack->steps[stack->count++];
	}
}

// The notes go one by one, since together their trails could be far larger than the input.
struct error *callers_complete(struct witness_list *witnesses, struct note_taker taker)
{
	SCOPED(evidence_release) struct evidence evidence;
	uint32_t longest = 0;

	if (!evidence_gather(&evidence, witnesses))
		return error_no_memory();
	for (size_t i = 0; i < witnesses->count; i++)
		longest = MAX(longest, witnesses->items[i].trail.count);

	AUTO(free)
	struct trail_step *room = memory_new_raw(longest + MAX_JOINED_STEPS, sizeof(*room));
	for (uint32_t i = 0; room && i < witnesses->count; i++) {
		const struct witness *witness = &witnesses->items[i];
		if (!witness->cut)
			continue;

		struct sample_note *note = *witness->cut;
		struct trail stack = { room, witness->trail.count };
		memcpy(room, witness->trail.steps, stack.count * sizeof(*room));
		add_callers(&evidence, i, &stack);
		note->trail = (struct trail){ memory_copy(room, stack.count * sizeof(*room)),
					      stack.count };
		note->is_joined = stack.count > witness->trail.count;
		if (!note->trail.steps || evidence.failed)
			return error_no_memory();
		TRY(taker.take(taker.context, TAKE(*witness->cut)));
	}
	return room ? NULL : error_no_memory();
}
