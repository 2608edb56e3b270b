// A running function is known by its start and its base, the caller's stack pointer. Call the pair
// a slot. A witness that saw the same slot, at whatever call within the function, saw a caller:
//
//                 earlier        cut sample       later
//     higher      main                            main
//                 parse           . . . .         emit       rivals, so the slot alone cannot tell
//     slot  -->   visit           visit           visit
//                                 walk
//     lower                       ... 8 KB
//
// The function may have returned and been called again in between, from elsewhere. A sample that
// shows the stack without the slot proves that it has: it is a break. A witness with no break
// between itself and the cut sample is nearly always right. Any other is trusted only where the
// thread's samples show no rival. Each step up is judged afresh, and the first doubt ends the
// stack.
#include "joining/witnesses.h"

#include "base/bisect.h"
#include "base/memory.h"
#include "base/radix_sort.h"
#include "joining/sightings.h"

enum {
	MAX_JOINED_STEPS = 2048,    // every cut sample of an epoch holds its own at once
	MAX_UNBROKEN_SAMPLES = 256, // so many in a row prove nothing, and take time to look through
	SAMPLES_HEARD = 128,	    // on either side
	CONTEXT_STEPS = 4,
	NEARBY_SIGHTINGS = 64, // on either side
	CLOSE_SAMPLES = 64,
	MAX_CALLS_TRIED = 256,

	// How many sightings outweigh a doubt. bench/suite/joins.py measures what they lead to.
	ENOUGH_SIGHTINGS = 4, // with no rival, of a function that has other callers elsewhere
	SIGHTINGS_PER_CHANGE = 64,
	PAIRS_PER_HIDDEN_CHANGE = 8,
	PAIRS_PER_HIDDEN_CHANGE_FOR_ONE_SIDE = 16,
	PAIRS_PER_BLIP = 100,
};

struct slot_key {
	uint64_t function, base;
};

// A call that has led to a function, at any depth.
struct call {
	uint64_t pc;
	struct slot_key from; // its base is relative to that of the function called
	const struct call *next;
};

struct function {
	const struct call *calls;
	uint32_t call_count;
};

struct slot {
	struct slot_key key;
	struct function *function;
	uint32_t id;
	uint32_t first, count; // in `sightings`
	uint64_t last_caller;
	uint32_t changes; // of its caller, from one sighting to the next

	// Of successive sightings with deeper samples between them, but no break. They tell what
	// the lack of one is worth.
	bool has_counted_pairs;
	uint32_t pairs, hidden_changes;
	uint32_t blips; // hidden changes that follow another at once
};

struct evidence {
	const struct witness *witnesses; // in order of time
	INTERNER_OF(struct function) functions;
	INTERNER_OF(struct call) calls;
	INTERNER_OF(struct slot) slots;
	struct slot *recent[1024]; // by base
	struct {
		struct keyed *items; // slot's id -> witness << 32 | step
		size_t count, capacity;
	} sightings;
};

static struct slot_key slot_of(const struct trail_step *step)
{
	return (struct slot_key){ step->pc - step->into_function, step->base };
}

// Bases are the low halves of addresses.
static bool is_above(uint32_t base, uint32_t other)
{
	return (int32_t)(base - other) > 0;
}

static uint32_t witness_of(const struct keyed *sighting)
{
	return (uint32_t)(sighting->value >> 32);
}

static const struct trail_step *caller_in(const struct evidence *evidence,
					  const struct keyed *sighting)
{
	return &evidence->witnesses[witness_of(sighting)]
			.trail.steps[(uint32_t)sighting->value + 1];
}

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
	if (is_new)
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

static void evidence_release(struct evidence *evidence)
{
	interner_release(&evidence->functions.table);
	interner_release(&evidence->calls.table);
	interner_release(&evidence->slots.table);
	free(evidence->sightings.items);
}

// For a witness that did not see the slot's caller: whether it saw that the slot was not there.
static bool is_break(const struct witness *witness, const struct slot *slot)
{
	const struct trail_step *last = &witness->trail.steps[witness->trail.count - 1];

	if (!witness->is_cut)
		return true;
	return last->base == slot->key.base ? slot_of(last).function != slot->key.function
					    : is_above(last->base, (uint32_t)slot->key.base);
}

static bool is_unbroken(const struct evidence *evidence, const struct slot *slot, uint32_t from,
			uint32_t to)
{
	if (to - from > MAX_UNBROKEN_SAMPLES)
		return false;
	for (uint32_t i = from + 1; i < to; i++) {
		if (is_break(&evidence->witnesses[i], slot))
			return false;
	}
	return true;
}

static void count_pairs(const struct evidence *evidence, struct slot *slot)
{
	const struct keyed *sightings = evidence->sightings.items + slot->first;
	bool followed_change = false;

	for (uint32_t i = 1; !slot->has_counted_pairs && i < slot->count; i++) {
		const uint32_t from = witness_of(&sightings[i - 1]), to = witness_of(&sightings[i]);
		const bool is_pair = to - from > 1 && is_unbroken(evidence, slot, from, to);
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
	const struct keyed *before, *after;
	bool reaches_before, reaches_after; // with no break between
};

static const struct keyed *choose_among_rivals(const struct evidence *evidence, struct slot *slot,
					       struct neighbours near)
{
	const bool agree =
		near.before && near.after &&
		caller_in(evidence, near.before)->pc == caller_in(evidence, near.after)->pc;

	count_pairs(evidence, slot);
	if (near.reaches_before != near.reaches_after &&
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
	const struct keyed *first, *end;
};

// Whether a witness saw the same calls under the slot as `stack` has, whose last step that is.
static bool shares_context(const struct evidence *evidence, const struct keyed *sighting,
			   struct trail stack)
{
	const struct trail_step *theirs = caller_in(evidence, sighting) - 1,
				*ours = &stack.steps[stack.count - 1];

	if ((uint32_t)sighting->value + 1 < CONTEXT_STEPS || stack.count < CONTEXT_STEPS)
		return false;
	for (int i = 0; i < CONTEXT_STEPS; i++) {
		if (theirs[-i].pc != ours[-i].pc || theirs[-i].base != ours[-i].base)
			return false;
	}
	return true;
}

// Rivals often differ in what runs below the slot. Then only those that had the same count.
static const struct keyed *choose_by_context(const struct evidence *evidence,
					     struct sighting_range range, struct neighbours near,
					     struct trail stack)
{
	const struct keyed *chosen = NULL;
	uint32_t count = 0;
	bool reaches = false;

	for (const struct keyed *each = range.first; each < range.end; each++) {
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
static bool another_call_fits(const struct evidence *evidence, const struct slot *slot)
{
	if (slot->function->call_count > MAX_CALLS_TRIED)
		return true;
	for (const struct call *call = slot->function->calls; call; call = call->next) {
		const struct slot_key key = { call->from.function,
					      (uint32_t)(slot->key.base + call->from.base) };
		if (call->pc != slot->last_caller && INTERNER_FIND(&evidence->slots, key))
			return true;
	}
	return false;
}

static bool has_close_neighbour(struct neighbours near, uint32_t cut)
{
	return (near.before && cut - witness_of(near.before) < CLOSE_SAMPLES) ||
	       (near.after && witness_of(near.after) - cut < CLOSE_SAMPLES);
}

// If the rivals are all calls in one function, at least that is certain. This is its usual call.
static const struct keyed *choose_within_caller(const struct evidence *evidence,
						struct sighting_range range)
{
	const struct slot_key caller = slot_of(caller_in(evidence, range.first));
	const struct keyed *leader = range.first;
	uint32_t lead = 0;

	for (const struct keyed *each = range.first; each < range.end; each++) {
		const struct trail_step *step = caller_in(evidence, each);
		if (slot_of(step).function != caller.function || step->base != caller.base)
			return NULL;
		leader = lead ? leader : each;
		lead = step->pc == caller_in(evidence, leader)->pc ? lead + 1 : lead - 1;
	}
	return range.end - range.first >= ENOUGH_SIGHTINGS ? leader : NULL;
}

// The sighting whose caller can be trusted for the sample `cut`, or NULL.
static const struct keyed *choose(const struct evidence *evidence, struct slot *slot, uint32_t cut,
				  struct trail stack)
{
	const struct keyed *sightings = evidence->sightings.items + slot->first;
	// A signal can come anywhere, so having come there before means nothing.
	const bool is_in_handler = caller_in(evidence, sightings)->is_interrupted;

	if (!slot->changes && !is_in_handler &&
	    (slot->function->call_count == 1 || slot->count >= ENOUGH_SIGHTINGS))
		return sightings;

	const size_t earlier = BISECT(i, slot->count, witness_of(&sightings[i]) < cut);
	struct neighbours near = { earlier ? &sightings[earlier - 1] : NULL,
				   .after = earlier < slot->count ? &sightings[earlier] : NULL };

	near.reaches_before =
		near.before && is_unbroken(evidence, slot, witness_of(near.before), cut);
	near.reaches_after = near.after && is_unbroken(evidence, slot, cut, witness_of(near.after));
	if (is_in_handler && !(near.reaches_before && near.reaches_after))
		return NULL;
	if (!slot->changes &&
	    (near.reaches_before || near.reaches_after ||
	     (has_close_neighbour(near, cut) && !another_call_fits(evidence, slot))))
		return sightings;

	const struct sighting_range around = { sightings + earlier - MIN(earlier, NEARBY_SIGHTINGS),
					       sightings + MIN(earlier + NEARBY_SIGHTINGS,
							       slot->count) };
	const struct keyed *chosen =
		slot->changes ? choose_among_rivals(evidence, slot, near) : NULL;

	chosen = chosen ?: choose_by_context(evidence, around, near, stack);
	// No other way of recording would get past a page that the kernel could not read.
	if (!chosen && stack.steps[stack.count - 1].end == UNWIND_NO_DUMP)
		return choose_within_caller(evidence, around);
	return chosen;
}

// Adds to `stack`, which has room, the callers that can be trusted.
static void climb(const struct evidence *evidence, uint32_t cut, struct trail *stack)
{
	const struct trail_step *last = &stack->steps[stack->count - 1];
	const uint8_t own_end = last->end;

	for (const uint32_t limit = stack->count + MAX_JOINED_STEPS;
	     stack->count < limit && trail_step_is_cut(last);) {
		const struct slot_key key = slot_of(last);
		struct slot *slot = INTERNER_FIND(&evidence->slots, key);
		const struct keyed *sighting = slot ? choose(evidence, slot, cut, *stack) : NULL;
		if (!sighting)
			return;

		const struct trail *lender = &evidence->witnesses[witness_of(sighting)].trail;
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

static void complete(const struct evidence *evidence, uint32_t cut, struct trail_step *scratch)
{
	const struct witness *witness = &evidence->witnesses[cut];
	const struct trail own = witness->trail;
	struct trail stack = { memcpy(scratch, own.steps, own.count * sizeof(*scratch)),
			       own.count };

	climb(evidence, cut, &stack);
	stack.steps = memory_copy(scratch, stack.count * sizeof(*scratch));
	if (!stack.steps)
		return;
	witness->cut->trail = stack;
	witness->cut->is_joined = stack.count > own.count;
}

static int compare_witnesses(const void *a, const void *b)
{
	const struct witness *first = a, *second = b;

	return moment_precedes(second->moment, first->moment) -
	       moment_precedes(first->moment, second->moment);
}

void witnesses_complete(struct witness_list *witnesses)
{
	SCOPED(evidence_release) struct evidence evidence = { .witnesses = witnesses->items };
	uint32_t longest = 0;

	for (size_t i = 0; i < witnesses->count; i++)
		longest = MAX(longest, witnesses->items[i].trail.count);

	AUTO(free)
	struct trail_step *scratch = memory_new_raw(longest + MAX_JOINED_STEPS, sizeof(*scratch));
	array_sort(witnesses->items, witnesses->count, sizeof(*witnesses->items),
		   compare_witnesses);
	if (!scratch || !gather(&evidence, witnesses->count))
		return;
	for (uint32_t i = 0; i < witnesses->count; i++) {
		if (witnesses->items[i].cut)
			complete(&evidence, i, scratch);
	}
}
