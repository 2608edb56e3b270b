// Unwinds the user stack of a sample from its registers and stack dump.
#pragma once

#include "unwind/sample_registers.h"
#include "unwind/stack.h"

// Pushes the sampled pc and its callers. `is_sampled_here` is false for a sample taken in the
// kernel.
enum unwind_end dump_walk(struct stack *stack, const struct sample *sample,
			  const struct register_layout *layout, bool is_sampled_here);
