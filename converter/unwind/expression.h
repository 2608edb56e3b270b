// The DWARF expressions that CFI may hold.
#pragma once

#include "unwind/machine_state.h"

enum {
	MAX_EXPRESSION_STEPS = 100000, // for a whole stack
	MAX_EXPRESSION_DEPTH = 64,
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
