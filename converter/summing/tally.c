#include "summing/tally.h"

#include "base/arithmetic.h"
#include "base/memory.h"

void sample_summary_add(struct sample_summary *into, const struct sample_summary *other)
{
	interval_include_time(&into->times, other->times.first);
	interval_include_time(&into->times, other->times.last);
	into->joined += other->joined;
	into->dumps.at_largest += other->dumps.at_largest;
	into->dumps.cut_at_largest += other->dumps.cut_at_largest;
	dump_counts_note_cut_event(&into->dumps, other->dumps.first_cut_event);
	rejects_merge(&into->rejects, &other->rejects);
	for (size_t state = 0; state < SAMPLE_STATE_COUNT; state++)
		record_count_merge(&into->damaged[state], &other->damaged[state]);
}

static void add_values(void *total_at, const void *addend_at, size_t size)
{
	struct tally_value *total = total_at;
	const struct tally_value *addend = addend_at;

	total->count += addend->count;
	total->period = saturating_add(total->period, addend->period);
	if (size == PLAIN_VALUE_SIZE)
		return;
	total->weight = saturating_add(total->weight, addend->weight);
	total->off_cpu = saturating_add(total->off_cpu, addend->off_cpu);
	for (size_t i = 0; i < (size - sizeof(*total)) / sizeof(*total->sums); i++)
		total->sums[i] = saturating_add_signed(total->sums[i], addend->sums[i]);
}

size_t tally_value_size(const struct sum_context *context)
{
	const struct catalog *catalog = &context->catalog;
	const size_t sum_count = context->selection->sums.count;

	if (!sum_count && !catalog->has_weights && !catalog->has_blocked_time &&
	    catalog->switches == SWITCHES_NONE)
		return PLAIN_VALUE_SIZE;
	return sizeof(struct tally_value) + sum_count * sizeof(int64_t);
}

struct tally *tally_new(size_t value_size)
{
	struct tally *tally = memory_new(1, sizeof(*tally));
	if (!tally)
		return NULL;

	tally->stacks.value_size = value_size;
	tally->feed = (struct interner_feed){ &tally->stacks, .combine = add_values };
	return tally;
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	free(tally->frames.items);
	label_table_release(&tally->labels);
	interner_release(&tally->stacks);
	interner_feed_release(&tally->feed);
	rejects_release(&tally->summary.rejects);
	interner_release(&tally->own_mappings.table);
	interner_release(&tally->absorbed_frames.table);
	free(tally);
}

const struct mapping *tally_add_mapping(struct tally *tally, const struct mapping *mapping)
{
	const struct mapping_key key = mapping_key(mapping);
	bool added;
	struct mapping *own = INTERNER_ADD(&tally->own_mappings, key, &added);

	if (added)
		*own = *mapping;
	if (own && !own->jitdump) // whichever came first
		own->jitdump = mapping->jitdump;
	return own;
}

static bool absorb_frame(struct tally *total, struct frame frame, uint32_t *id)
{
	if (mapping_is_jit(frame.mapping) || (frame.mapping && frame.mapping->pid)) {
		frame.mapping = tally_add_mapping(total, frame.mapping);
		if (!frame.mapping)
			return false;
	}

	const uint64_t key[] = { (uintptr_t)frame.mapping, frame.address.value,
				 frame.follows_no_call };
	bool added;
	uint32_t *known = INTERNER_ADD(&total->absorbed_frames, key, &added);
	if (!known || (added && !ARRAY_PUSH(&total->frames, frame)))
		return false;
	if (added)
		*known = (uint32_t)total->frames.count - 1;
	*id = *known;
	return true;
}

// The two arrays give the total's numbers for those of `part`.
static bool absorb_stacks(struct tally *total, const struct tally *part, const uint32_t *frames,
			  const uint32_t *label_sets)
{
	struct {
		uint32_t *items;
		size_t count, capacity;
	} words = { 0 };

	for (size_t i = 0; i < part->stacks.count && !total->feed.failed; i++) {
		struct interned *stack = part->stacks.items[i];
		if (!ARRAY_RESERVE(&words, stack->key_size / sizeof(uint32_t)) || !words.items) {
			total->feed.failed = true;
			break;
		}

		struct tally_key *key = memcpy(words.items, tally_key(stack), stack->key_size);
		key->labels = label_sets[key->labels];
		for (uint32_t j = 0; j < tally_depth(stack); j++)
			key->frames[j] = frames[key->frames[j]];

		void *addend = interner_feed_add(&total->feed, key, stack->key_size);
		if (addend)
			memcpy(addend, tally_value(stack), part->stacks.value_size);
	}
	free(words.items);
	interner_feed_flush(&total->feed);
	return !total->feed.failed;
}

bool tally_absorb(struct tally *total, const struct tally *part)
{
	AUTO(free) uint32_t *frames = memory_new_raw(part->frames.count, sizeof(*frames));
	AUTO(free) uint32_t *sets = memory_new_raw(part->labels.sets.count, sizeof(*sets));
	bool ok = frames && sets && !total->feed.failed;

	for (size_t i = 0; ok && i < part->frames.count; i++)
		ok = absorb_frame(total, part->frames.items[i], &frames[i]);
	for (size_t i = 0; ok && i < part->labels.sets.count; i++) {
		sets[i] = label_table_copy(&total->labels, part->labels.sets.items[i]);
		ok = sets[i] != NO_LABELS;
	}
	sample_summary_add(&total->summary, &part->summary);
	total->feed.failed = !ok; // a frame may be half added
	return ok && absorb_stacks(total, part, frames, sets);
}

void tally_freeze(struct tally *tally)
{
	interner_freeze(&tally->stacks);
	interner_freeze(&tally->labels.sets);
	interner_release(&tally->absorbed_frames.table);
}

size_t tally_memory(const struct tally *tally)
{
	return interner_memory(&tally->stacks) + interner_memory(&tally->labels.sets) +
	       interner_memory(&tally->labels.texts) + interner_memory(&tally->own_mappings.table);
}

void tally_list_release(struct tally_list *tallies)
{
	for (size_t i = 0; i < tallies->count; i++)
		tally_free(tallies->items[i]);
	free(tallies->items);
	*tallies = (struct tally_list){ 0 };
}
