#include "unwind/precise.h"

void precise_show_leaf(struct stack *stack, uint32_t leaf, struct vaddr address)
{
	const struct frame_slot *exact = stack_user_frame(stack, address, FRAME_INTERRUPTED);

	if (exact->id == FRAME_GARBAGE)
		return;
	stack->frames[leaf] = exact->id;
	stack->steps[leaf].pc = address.value;
	stack->steps[leaf].into_function = exact->rule.into_function;
}

// Intel's precise events give the address of an instruction that has retired, with the registers
// after it (setup_pebs_fixed_sample_data() in Linux's events/intel/ds.c). At the first
// level of precision the address is the next one, and the kernel's own events accept any level
// without effect.
static bool is_after_retirement(const struct sample *sample)
{
	const struct attr *attr = &sample->event->attr;

	return !attr->precise_ip ||
	       (attr->precise_ip > 1 && attr->type != EVENT_SOFTWARE &&
		attr->type != EVENT_TRACEPOINT && attr->type != EVENT_BREAKPOINT);
}

// Returns whether the instruction was a return, after which the registers can only be the caller's.
static bool align_with_retired(struct walk *walk, struct stack *stack, struct vaddr ip)
{
	const uint32_t id = stack_user_frame(stack, ip, FRAME_INTERRUPTED)->id;
	struct site *site = id == FRAME_GARBAGE ? NULL : stack->table->list.items[id].site;
	if (!site)
		return false;

	const struct p2p_instruction retired = site_instruction(walk->arch, site);
	const uint64_t next = ip.value + retired.size;
	uint64_t top;

	if (retired.flow == P2P_FLOW_NEXT && walk->pc.value == ip.value) {
		walk->pc.value = next;
	} else if (retired.flow == P2P_FLOW_CALL && walk->arch->dwarf_ra == P2P_NONE &&
		   (walk->pc.value == ip.value ||
		    (stack_dump_read(&walk->dump, walk->sp, &top) == FETCH_OK && top == next))) {
		walk->pc = ip;
		walk->sp.value += walk->dump.slot_size;
	}
	return retired.flow == P2P_FLOW_RETURN;
}

// Pushes the function that has returned. The address that it popped lies below the dump, so the
// walk can go on only if the pc has moved there.
static enum unwind_end push_returned(struct walk *walk, struct stack *stack, struct vaddr ip)
{
	const struct frame_slot *slot = stack_user_frame(stack, ip, FRAME_INTERRUPTED);

	if (!stack_push(stack, slot->id))
		return UNWIND_TOO_DEEP;
	stack->steps[stack->depth - 1] =
		(struct trail_step){ ip.value, (uint32_t)walk->sp.value, slot->rule.into_function,
				     .is_interrupted = true };
	walk->is_interrupted = false;
	return walk->pc.value != ip.value && stack_could_return_to(stack, walk->pc)
		       ? UNWIND_COMPLETE
		       : UNWIND_NO_DUMP;
}

enum unwind_end precise_begin(struct walk *walk, struct stack *stack, const struct sample *sample)
{
	const struct vaddr ip = { sample->ip };

	return is_after_retirement(sample) && align_with_retired(walk, stack, ip)
		       ? push_returned(walk, stack, ip)
		       : UNWIND_COMPLETE;
}
