// Precise samples, whose registers may be from just after the sampled instruction.
#pragma once

#include "unwind/sample_registers.h"
#include "unwind/walk.h"

// Makes the pc and the registers fit each other, and pushes the sampled function if it has already
// returned. The walk can go on if this gives UNWIND_COMPLETE.
enum unwind_end precise_begin(struct walk *walk, struct stack *stack, const struct sample *sample);
// Puts the sampled address in place of the one that the walk began at.
void precise_show_leaf(struct stack *stack, uint32_t leaf, struct vaddr address);
