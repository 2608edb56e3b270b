#include "summing/branches.h"

// FRAME_GARBAGE unless it is in a file or the kernel's image, as only those are compiled.
static uint32_t frame_at(struct stack *stack, struct vaddr address)
{
	const struct range *range = range_tree_find(stack->view->user.code, address.value);
	const struct mapping *kernel = stack->view->kernel.program;

	if (range && range->mapping->object->kind == OBJECT_FILE &&
	    !mapping_is_named_by_runtime(range->mapping))
		return stack_user_frame(stack, address, FRAME_INTERRUPTED)->id;
	if (!range && kernel && mapping_holds(kernel, address))
		return stack_kernel_frame(stack, address, FRAME_INTERRUPTED)->id;
	return FRAME_GARBAGE;
}

static void add_pair(struct tally *tally, struct tally_key *key, enum stack_root root,
		     uint32_t first, uint32_t second)
{
	const size_t depth = second == FRAME_GARBAGE ? 1 : 2;

	key->root = (uint16_t)root;
	key->frames[0] = first;
	key->frames[1] = second;

	struct tally_value *value =
		interner_feed_add(&tally->feed, key, sizeof(*key) + depth * sizeof(uint32_t));
	if (value)
		value->period = 1;
}

// As PerfScriptReader::computeCounterFromLBR in LLVM's llvm/tools/llvm-profgen/PerfReader.cpp, this
// leaves out what ran after the newest branch: the sampled address may have slipped.
void branches_add(struct tally *tally, struct stack *stack, const struct sample *sample,
		  struct tally_key *key)
{
	uint32_t next_source = FRAME_GARBAGE;

	key->end = UNWIND_COMPLETE;
	for (size_t at = 0; at < sample->branches.size; at += BRANCH_ENTRY_SIZE) {
		const uint8_t *entry = sample->branches.data + at;
		const struct vaddr from = { load_u64(entry, sample->big_endian) };
		const struct vaddr to = { load_u64(entry + sizeof(uint64_t), sample->big_endian) };
		const uint32_t source = frame_at(stack, from), target = frame_at(stack, to);

		if (target != FRAME_GARBAGE)
			add_pair(tally, key, ROOT_BRANCH, target, source);
		if (target != FRAME_GARBAGE && next_source != FRAME_GARBAGE)
			add_pair(tally, key, ROOT_RANGE, target, next_source);
		next_source = source;
	}
}
