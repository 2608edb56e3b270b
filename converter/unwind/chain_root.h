// Whether a frame-pointer chain is whole. The kernel follows the pointers until one cannot be read,
// and that looks the same at the root as in a function that uses the register for something else.
// So the frames decide:
//
//     leaf ... main, libc, garbage      whole, less the garbage
//     leaf ... an ordinary function     cut
//     leaf ... code that is not known   as the walk left it
#pragma once

#include "unwind/stack.h"

// What each frame means for that, by id. A zeroed one is empty; release `items` with free().
struct frame_roles {
	uint8_t *items;
	size_t count, capacity;
};

// Two stacks with the same callers are judged alike if this is equal for their leaves.
uint8_t chain_root_role_of(struct frame_roles *roles, const struct frame_table *table, uint32_t id);
// `end` is how the walk ended. May shorten the stack.
enum unwind_end chain_root_judge(struct frame_roles *roles, struct stack *stack,
				 enum unwind_end end);
