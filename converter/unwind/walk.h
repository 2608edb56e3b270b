// The state of a walk through a stack dump, and one step of it.
//
// A dump is a copy of the stack from the sampled stack pointer up (perf_output_sample_ustack() in
// Linux's kernel/events/core.c). Where calls push the return address, it looks like this:
//
//     higher   :  older frames     :   not recorded: the walk ends as UNWIND_DUMP_EXHAUSTED
//              +- - - - - - - - - -+ <- dump.address + dump.bytes.size
//              |  caller's frame   |
//              +-------------------+ <- CFA = (sp or fp) + cfa_offset; the caller's sp
//              |  return address   | <- CFA + ra_offset
//              |  caller's fp      | <- CFA + fp_offset
//              |  locals           |
//     lower    +-------------------+ <- sp; for the leaf, dump.address
//
// The canonical frame address (CFA) stays the same while a function runs, so its rule places
// everything from there. One step finds the CFA, reads the caller's pc and registers, and makes
// them the current ones. With a link register, the return address may still be in that instead.
//
// No other memory was recorded. A register that was saved outside the dump is lost, which matters
// only if a later rule needs it.
#pragma once

#include "unwind/expression.h"
#include "unwind/stack.h"

// A walk begins with short rules and three registers. At the first rule that needs more, it starts
// again with whole rules and all registers.
struct walk {
	const struct p2p_arch *arch;
	struct stack_dump dump;
	struct vaddr pc, sp;
	uint64_t caller_sp;  // once a step has found it, even if it then fails
	bool is_interrupted; // `pc` is not a return address
	bool is_guess;	     // it was found by a convention

	uint64_t fp, link;
	bool has_fp, has_link;
	bool has_changed_stacks;
	bool dump_is_full; // so the stack goes on beyond it

	struct registers *registers;
	struct expression_scope *scope;
};

enum step {
	STEP_TAKEN,
	STEP_OUTERMOST,
	STEP_PAST_DUMP,
	STEP_FAILED,
	STEP_NEEDS_WHOLE_RULE,
};

// Where calls push, so do prologues: a saved register below the stack pointer has been popped
// already, though compilers leave its rule in force. Elsewhere it is saved there, out of our reach.
static inline bool walk_keeps_register(const struct walk *walk, enum fetch outcome)
{
	return outcome == FETCH_BELOW_DUMP && walk->arch->dwarf_ra == P2P_NONE;
}

static inline bool walk_returns_to_zero(const struct walk *walk)
{
	return !walk->pc.value && !walk->is_guess && !walk->is_interrupted;
}

// A guessed rule may take any word for a return address. It must lie in mapped code, after a call.
static inline bool stack_is_plausible_caller(const struct stack *stack, uint32_t id)
{
	const struct frame *frame = id == FRAME_GARBAGE ? NULL : &stack->table->list.items[id];

	return frame && frame->mapping && frame->site && frame->site->could_be_caller;
}

static inline bool stack_could_return_to(struct stack *stack, struct vaddr address)
{
	return stack_returns_to_code(stack, address) &&
	       stack_is_plausible_caller(stack, stack_user_frame(stack, address, 0)->id);
}

// Each keeps its own storage for registers.
static inline void walk_assign(struct walk *to, const struct walk *from)
{
	struct registers *registers = to->registers;

	*to = *from;
	*registers = *from->registers;
	to->registers = registers;
}

// Changes no register unless the step is taken.
enum step walk_apply_rule(struct walk *walk, const struct rule *rule);
