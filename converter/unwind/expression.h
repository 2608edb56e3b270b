// The DWARF expressions that CFI may hold.
//
// An expression is a program for a stack machine. Stubs, signal trampolines and functions that
// realign their stack use them. Here it can read only the frame's registers and the stack dump, and
// its values wrap at the word size. It can loop, hence the limit on steps.
#pragma once

#include "unwind/machine_state.h"

enum {
	MAX_EXPRESSION_STEPS = 100000, // for a whole stack
	MAX_EXPRESSION_DEPTH = 64,     // operands; with more, the result is unknown
};

struct expression_scope {
	const struct p2p_arch *arch;
	const struct stack_dump *dump;
	const struct registers *registers;
	uint32_t steps_left;
};

// `initial`, unless NULL, is pushed first.
enum fetch expression_evaluate(struct expression_scope *scope, struct span code,
			       const uint64_t *initial, uint64_t *ret);
