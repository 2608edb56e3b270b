#include "unwind/walk.h"

// A longer step from a signal frame to the code that it interrupted is one to another stack.
enum {
	LARGEST_SIGNAL_FRAME = 1 << 16
};

// `cfa` is NULL while the CFA itself is sought.
static enum fetch fetch_place(const struct walk *walk, struct place place, const uint64_t *cfa,
			      uint64_t *ret)
{
	enum fetch outcome = FETCH_OK;
	uint64_t value = cfa ? *cfa : 0;

	if (place.kind == PLACE_IS_EXPRESSION || place.kind == PLACE_AT_EXPRESSION) {
		struct span code = { place.expression, (size_t)place.offset };
		outcome = expression_evaluate(walk->scope, code, cfa, &value);
	} else if (place.kind == PLACE_IS || place.kind == PLACE_AT) {
		if (place.base != SLOT_CFA)
			outcome = registers_read(walk->registers, place.base, &value);
		value += (uint64_t)place.offset;
	} else {
		outcome = FETCH_UNKNOWN;
	}
	if (outcome != FETCH_OK)
		return outcome;
	if (place.kind == PLACE_AT || place.kind == PLACE_AT_EXPRESSION)
		return stack_dump_read(&walk->dump, (struct vaddr){ value }, ret);
	*ret = value & walk->dump.word_mask;
	return FETCH_OK;
}

enum step walk_apply_rule(struct walk *walk, const struct rule *rule)
{
	const uint8_t sp = arch_slot(walk->arch, walk->arch->dwarf_sp);
	const uint8_t link = arch_slot(walk->arch, walk->arch->dwarf_ra);
	uint64_t cfa = 0, pc = 0, value = 0;

	walk->is_guess = rule->flags & P2P_RULE_GUESS;
	if (rule->return_address.kind == PLACE_UNDEFINED)
		return STEP_OUTERMOST;

	enum fetch outcome = fetch_place(walk, rule->cfa, NULL, &cfa);
	if (outcome == FETCH_OK && rule->cfa.kind == PLACE_AT && !cfa && !walk->is_guess)
		return STEP_OUTERMOST; // a chain of frames ends with a null link
	if (outcome == FETCH_OK) {
		walk->caller_sp = (cfa + (uint64_t)walk->arch->sp_from_cfa) & walk->dump.word_mask;
		outcome = fetch_place(walk, rule->return_address, &cfa, &pc);
	}
	if (outcome != FETCH_OK)
		return outcome == FETCH_PAST_DUMP ? STEP_PAST_DUMP : STEP_FAILED;

	// In longjmp(), the CFA is the buffer.
	const bool is_off_stack = cfa < walk->dump.address.value;

	// Every place is stated in the callee's registers, so the caller's go into a copy.
	struct registers caller = *walk->registers;
	registers_write(&caller, sp, walk->caller_sp);
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		uint8_t target = rule->saved[i].target;
		outcome = fetch_place(walk, rule->saved[i], &cfa, &value);
		if (outcome == FETCH_OK)
			registers_write(&caller, target, value);
		else if (target != sp && (is_off_stack || !walk_keeps_register(walk, outcome)))
			registers_forget(&caller, target);
	}

	walk->is_interrupted = rule->flags & P2P_RULE_SIGNAL;
	// The call overwrote the caller's link register, unless it linked through another.
	if (!walk->is_interrupted &&
	    (rule->return_address.kind != PLACE_IS || rule->return_address.base == link))
		registers_forget(&caller, link);
	walk->has_changed_stacks |=
		walk->is_interrupted && caller.values[sp] - walk->sp.value > LARGEST_SIGNAL_FRAME;
	*walk->registers = caller;
	walk->pc.value = pc;
	walk->sp.value = caller.values[sp];
	return STEP_TAKEN;
}
