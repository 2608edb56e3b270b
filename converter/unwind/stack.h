// The stack of one sample while it is being built.
#pragma once

#include "timeline/timeline.h"
#include "unwind/frames.h"
#include "unwind/trail.h"

// A poor stack is a result, not an error: it keeps its frames, and the reason is counted.
enum unwind_end {
	UNWIND_COMPLETE,
	UNWIND_DUMP_EXHAUSTED, // the user can record a larger dump
	UNWIND_NO_DUMP,	       // the kernel could not read the stack that far
	UNWIND_OTHER_STACK,    // a signal handler ran on a stack of its own
	UNWIND_NO_BINARY,
	UNWIND_NO_RULE,
	UNWIND_NO_PLUGIN,
	UNWIND_BAD_ADDRESS, // a return address is not in code
	UNWIND_NO_PROGRESS, // a rule led back to the same frame, or down the stack
	UNWIND_CHAIN_LIMIT, // the kernel stopped at its limit
	UNWIND_TOO_DEEP,    // we stopped at ours
	UNWIND_NO_ROOT,	    // frame pointers ended short of where the thread began
	UNWIND_DEFERRED_LIMIT,
	UNWIND_OFF_CPU_LIMIT,
	UNWIND_BRANCH_LIMIT,
	UNWIND_UNSUPPORTED,  // the sample has its callers in a layout that we do not know
	UNWIND_NO_REGISTERS, // the pc or stack pointer is not where the plugin says
	UNWIND_END_COUNT,
};

// Whatever recorded the stack had no room for more.
static inline bool unwind_end_is_limit(enum unwind_end end)
{
	return end == UNWIND_CHAIN_LIMIT || end == UNWIND_DEFERRED_LIMIT ||
	       end == UNWIND_OFF_CPU_LIMIT || end == UNWIND_BRANCH_LIMIT;
}

enum {
	RANGE_CACHE_SIZE = 256,
	RANGE_CACHE_SHIFT = 16
};

// A range of code that was met lately, found by the middle bits of an address.
struct cached_range {
	uintptr_t tree; // plus 1 for JIT code, which keeps that off the fast path at no cost
	struct vaddr start;
	uint64_t size;
	const struct mapping *mapping;
};

struct stack {
	struct frame_table *table;
	const struct task_view *view;
	uint64_t time; // of the sample
	struct cached_range *ranges;
	unsigned task_flags; // FRAME_32_BIT or 0
	uint32_t *frames;    // ids, leaf first, with room for the setup's max_depth
	uint32_t depth;
	struct trail_step
		*steps; // a walk through a dump fills in one for each frame that it pushes
};

static inline bool stack_push(struct stack *stack, uint32_t frame)
{
	if (UNLIKELY(stack->depth == stack->table->setup->max_depth))
		return false;
	stack->frames[stack->depth++] = frame;
	return true;
}

const struct frame_slot *stack_seek_user_frame(struct stack *stack, struct vaddr raw_address,
					       unsigned flags);
// Whether some code is mapped at a return address, which may be signed.
bool stack_returns_to_code(struct stack *stack, struct vaddr raw_address);
const struct frame_slot *stack_kernel_frame(struct stack *stack, struct vaddr address,
					    unsigned flags);

static inline size_t range_cache_index(struct vaddr address)
{
	return (address.value >> RANGE_CACHE_SHIFT) % RANGE_CACHE_SIZE;
}

static inline struct cached_range *stack_cached_range(const struct stack *stack,
						      struct vaddr address)
{
	return &stack->ranges[range_cache_index(address)];
}

// `flags` is FRAME_INTERRUPTED or 0, and `raw_address` may be signed.
static inline const struct frame_slot *stack_user_frame(struct stack *stack,
							struct vaddr raw_address, unsigned flags)
{
	const struct cached_range *range = stack_cached_range(stack, raw_address);

	if (LIKELY(range->tree == (uintptr_t)stack->view->user.code &&
		   raw_address.value - range->start.value < range->size))
		return frame_table_get(stack->table, range->mapping, raw_address,
				       flags | stack->task_flags);
	return stack_seek_user_frame(stack, raw_address, flags);
}
