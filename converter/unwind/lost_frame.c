#include "unwind/lost_frame.h"

enum {
	MAX_TRIES = 32, // each costs a walk
	MAX_STALE_FRAMES = 3,
};

struct search {
	walker_fn *walker;
	struct walk start;
	struct stack *stack;
	const struct sample *sample;
	uint32_t first_depth, lost_depth; // of the stack before a walk, and up to the lost frame
	const struct site *site;	  // of the lost frame
	uint64_t sp;			  // likewise
	unsigned tries;
	enum unwind_end end; // of the last walk
};

static const struct site *site_of(const struct stack *stack, uint32_t id)
{
	return id == FRAME_GARBAGE ? NULL : stack->table->list.items[id].site;
}

bool lost_frame_is_possible(const struct walk *start, struct stack *stack,
			    const struct sample *sample)
{
	if (sample->mode != MODE_KERNEL || start->arch->dwarf_fp == P2P_NONE)
		return false;

	const struct site *site =
		site_of(stack, stack_user_frame(stack, start->pc, FRAME_INTERRUPTED)->id);
	return site && start->arch->loses_frame_pointer(&site->for_plugin);
}

static void walk_again(struct search *search)
{
	search->stack->depth = search->first_depth;
	search->end = search->walker(&search->start, search->stack, search->sample);
}

// Whether the walk has stopped at a frame that it could leave with a frame pointer.
static bool find_lost_frame(struct search *search)
{
	const struct stack *stack = search->stack;
	const struct p2p_arch *arch = search->start.arch;

	if (search->end == UNWIND_COMPLETE || stack->depth == search->first_depth ||
	    stack->steps[stack->depth - 1].base)
		return false;
	search->lost_depth = stack->depth;
	search->site = site_of(stack, stack->frames[stack->depth - 1]);
	search->sp = search->start.sp.value;
	if (stack->depth - 1 > search->first_depth)
		search->sp += stack->steps[stack->depth - 2].base - (uint32_t)search->sp;

	const struct rule *rule = search->site ? search->site->rule : NULL;
	return rule && rule->cfa.kind == PLACE_IS &&
	       rule->cfa.base == arch_slot(arch, arch->dwarf_fp) &&
	       rule->return_address.kind == PLACE_AT && rule->return_address.base == SLOT_CFA;
}

static enum fetch read_return_address(const struct search *search, uint64_t fp, struct vaddr *ret)
{
	const struct rule *rule = search->site->rule;
	const int64_t offset = (int64_t)rule->cfa.offset + rule->return_address.offset;

	return stack_dump_read(&search->start.dump, (struct vaddr){ fp + (uint64_t)offset },
			       &ret->value);
}

static uint32_t target_of(const struct search *search, const struct site *caller,
			  const struct site *callee)
{
	const struct p2p_arch *arch = search->start.arch;

	return arch->call_target && caller && callee
		       ? arch->call_target(&caller->for_plugin, &callee->for_plugin)
		       : P2P_TARGET_UNKNOWN;
}

// What is known of the call that would have made the frame. False if there is no such call. Memory
// without a file is ruled out, since it may be an executable stack.
static bool find_call(const struct search *search, uint64_t fp, uint32_t *ret)
{
	struct stack *stack = search->stack;
	struct vaddr address;

	if (fp < search->sp || read_return_address(search, fp, &address) != FETCH_OK ||
	    !stack_could_return_to(stack, address))
		return false;

	const struct site *caller = site_of(stack, stack_user_frame(stack, address, 0)->id);
	if (!caller || !caller->binary)
		return false;
	*ret = target_of(search, caller, search->site);
	return true;
}

// Frames that have returned lead on to the lost frame's own return address. Then a call to its
// function seems to have led to another.
static bool has_passed_own_call(const struct search *search)
{
	const struct stack *stack = search->stack;
	const uint32_t end = MIN(stack->depth, search->lost_depth + MAX_STALE_FRAMES + 1);

	for (uint32_t i = search->lost_depth + 1; i < end; i++) {
		const struct site *caller = site_of(stack, stack->frames[i]);

		if (target_of(search, caller, search->site) == P2P_TARGET_CALLEE &&
		    target_of(search, caller, site_of(stack, stack->frames[i - 1])) !=
			    P2P_TARGET_CALLEE)
			return true;
	}
	return false;
}

// A walk that runs out of dump has shown less, so that counts only for a value with other support.
static bool leads_on(struct search *search, uint64_t fp, bool has_support)
{
	if (search->tries++ >= MAX_TRIES)
		return false;
	search->start.fp = fp;
	search->start.has_fp = true;
	walk_again(search);
	return search->stack->depth > search->lost_depth &&
	       (search->end == UNWIND_COMPLETE ||
		(has_support && search->end == UNWIND_DUMP_EXHAUSTED)) &&
	       !has_passed_own_call(search);
}

// Tries each value from the stack pointer up, or only those whose call leads to the frame's
// function. Gives the call's target for the first that leads on.
static bool try_upwards(struct search *search, bool needs_callee, uint32_t *target)
{
	const struct stack_dump *dump = &search->start.dump;

	for (uint64_t fp = search->sp;
	     search->tries < MAX_TRIES && fp - dump->address.value < dump->bytes.size;
	     fp += dump->slot_size) {
		if (find_call(search, fp, target) &&
		    (!needs_callee || *target == P2P_TARGET_CALLEE) &&
		    leads_on(search, fp, needs_callee))
			return true;
	}
	return false;
}

// From the surest to the least. A call to another function may still have led here by a tail call.
static bool try_all(struct search *search, const struct walk *recorded)
{
	uint32_t target;

	// The frame's size does not vary, or has not yet.
	if (find_call(search, search->sp, &target) && target != P2P_TARGET_OTHER &&
	    leads_on(search, search->sp, true))
		return true;
	if (try_upwards(search, true, &target))
		return true;
	// The earlier entry was from the same frame.
	if (recorded->has_fp && find_call(search, recorded->fp, &target) &&
	    leads_on(search, recorded->fp, true))
		return true;
	return try_upwards(search, false, &target) &&
	       (target != P2P_TARGET_OTHER || search->start.fp == search->sp);
}

enum unwind_end lost_frame_walk(walker_fn *walker, const struct walk *start, struct stack *stack,
				const struct sample *sample)
{
	struct search search = { walker, *start, stack, sample, .first_depth = stack->depth };

	search.start.has_fp = false;
	walk_again(&search);
	if (!find_lost_frame(&search) || try_all(&search, start))
		return search.end;

	search.start.has_fp = false;
	walk_again(&search);
	return search.end;
}
