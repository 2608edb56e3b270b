// Unwinds the user stack of a sample from its registers and stack dump.
#pragma once

#include "unwind/sample_registers.h"
#include "unwind/stack.h"

// Pushes the sampled pc and its callers.
enum unwind_end dump_walk(struct stack *stack, const struct sample *sample,
			  const struct register_layout *layout);
