#include "unwind/zero_return.h"

// How far above a doubtful root to look for older frames. Most frames are far smaller.
enum {
	WORDS_ABOVE_ROOT = 128
};

static bool has_frames_above(const struct walk *walk, struct stack *stack)
{
	struct vaddr at = walk->sp, word;

	for (unsigned i = 0; i < WORDS_ABOVE_ROOT; i++, at.value += walk->dump.slot_size) {
		if (stack_dump_read(&walk->dump, at, &word.value) != FETCH_OK)
			break;
		if (stack_could_return_to(stack, word))
			return true;
	}
	return false;
}

enum step zero_return_judge(struct walk *walk, struct walk *before, struct stack *stack,
			    struct site *site)
{
	struct site_cache *sites = &stack->table->sites;

	if (site_trusts_zero(sites, walk->arch, site))
		return STEP_OUTERMOST;

	const struct rule *other = site_fallback(sites, walk->arch, site);
	const uint64_t caller_sp = walk->caller_sp;
	const bool is_frame = before->is_interrupted || site->could_be_caller;

	walk->caller_sp = 0;
	if (!is_frame && !site->is_entered_by_return)
		return STEP_FAILED;
	if (other && walk_apply_rule(before, other) == STEP_TAKEN) {
		if (!before->pc.value && before->caller_sp == caller_sp)
			return STEP_OUTERMOST;
		if (stack_could_return_to(stack, before->pc)) {
			// A frame record shows that there are callers, but may skip some.
			if (other->cfa.base != arch_slot(walk->arch, walk->arch->dwarf_sp))
				return STEP_FAILED;
			walk_assign(walk, before);
			return STEP_TAKEN;
		}
	}
	return has_frames_above(walk, stack) ? STEP_FAILED : STEP_OUTERMOST;
}
