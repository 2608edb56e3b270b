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
#include "unwind/dump_walk.h"

#include "unwind/expression.h"

// Frames that take no stack can follow one another, but not for ever.
enum {
	MAX_FRAMES_IN_PLACE = 8
};

// A longer step from a signal frame to the code that it interrupted is one to another stack.
enum {
	LARGEST_SIGNAL_FRAME = 1 << 16
};

// How far above a doubtful root to look for older frames. Most frames are far smaller.
enum {
	WORDS_ABOVE_ROOT = 128
};

// A smaller frame cannot hold a whole page that nothing has touched.
enum {
	SMALLEST_PAGE = 4096
};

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
static bool register_survives(const struct walk *walk, enum fetch outcome)
{
	return outcome == FETCH_BELOW_DUMP && walk->arch->dwarf_ra == P2P_NONE;
}

static inline enum fetch read_near_cfa(const struct walk *walk, uint64_t cfa, int16_t offset,
				       uint64_t *ret)
{
	return stack_dump_read(&walk->dump, (struct vaddr){ cfa + (uint64_t)offset }, ret);
}

// Whatever this cannot do, it leaves to the whole rule, which may still find a way.
static inline enum step step_short(struct walk *walk, struct short_rule rule)
{
	if (UNLIKELY(!(rule.flags & SHORT_VALID)))
		return STEP_NEEDS_WHOLE_RULE;
	if (rule.flags & SHORT_OUTERMOST)
		return STEP_OUTERMOST;
	if (UNLIKELY(((rule.flags & SHORT_CFA_FROM_FP) && !walk->has_fp) ||
		     ((rule.flags & SHORT_RA_IN_LINK) && !walk->has_link)))
		return STEP_NEEDS_WHOLE_RULE;

	uint64_t base = rule.flags & SHORT_CFA_FROM_FP ? walk->fp : walk->sp.value;
	uint64_t cfa = base + (uint64_t)rule.cfa_offset;
	enum fetch outcome = FETCH_OK;

	walk->caller_sp = (cfa + (uint64_t)walk->arch->sp_from_cfa) & walk->dump.word_mask;
	walk->is_guess = rule.flags & SHORT_GUESS;
	if (rule.flags & SHORT_RA_IN_LINK)
		walk->pc.value = walk->link;
	else
		outcome = read_near_cfa(walk, cfa, rule.ra_offset, &walk->pc.value);
	if (UNLIKELY(outcome != FETCH_OK))
		return outcome == FETCH_PAST_DUMP ? STEP_PAST_DUMP : STEP_NEEDS_WHOLE_RULE;
	if (rule.flags & SHORT_FP_SAVED) {
		outcome = read_near_cfa(walk, cfa, rule.fp_offset, &walk->fp);
		if (!register_survives(walk, outcome))
			walk->has_fp = outcome == FETCH_OK;
	}
	walk->sp.value = walk->caller_sp;
	walk->has_link = walk->is_interrupted = false;
	return STEP_TAKEN;
}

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

// Changes nothing unless the step is taken.
static enum step apply_rule(struct walk *walk, const struct rule *rule)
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

	// Every place is stated in the callee's registers, so the caller's go into a copy.
	struct registers caller = *walk->registers;
	registers_write(&caller, sp, walk->caller_sp);
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		uint8_t target = rule->saved[i].target;
		outcome = fetch_place(walk, rule->saved[i], &cfa, &value);
		if (outcome == FETCH_OK)
			registers_write(&caller, target, value);
		else if (target != sp && !register_survives(walk, outcome))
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

// Why nothing is known of what called the last frame.
static enum unwind_end lack_of_rule(const struct stack *stack)
{
	const struct frame_table *table = stack->table;
	const struct mapping *mapping = table->list.items[stack->frames[stack->depth - 1]].mapping;

	if (!mapping)
		return UNWIND_BAD_ADDRESS;
	return mapping->object->kind == OBJECT_FILE &&
			       !mapped_object_binary(mapping->object, table->setup->finder)
		       ? UNWIND_NO_BINARY
		       : UNWIND_NO_RULE;
}

// A guessed rule may take any word for a return address. It must lie in mapped code, after a call.
static bool is_plausible_caller(const struct stack *stack, uint32_t id)
{
	const struct frame *frame = id == FRAME_GARBAGE ? NULL : &stack->table->list.items[id];

	return frame && frame->mapping && frame->site && frame->site->could_be_caller;
}

static bool could_return_to(struct stack *stack, struct vaddr address)
{
	return stack_returns_to_code(stack, address) &&
	       is_plausible_caller(stack, stack_user_frame(stack, address, 0)->id);
}

static bool has_frames_above(const struct walk *walk, struct stack *stack)
{
	struct vaddr at = walk->sp, word;

	for (unsigned i = 0; i < WORDS_ABOVE_ROOT; i++, at.value += walk->dump.word_size) {
		if (stack_dump_read(&walk->dump, at, &word.value) != FETCH_OK)
			break;
		if (could_return_to(stack, word))
			return true;
	}
	return false;
}

static inline bool returns_to_zero(const struct walk *walk)
{
	return !walk->pc.value && !walk->is_guess && !walk->is_interrupted;
}

// Some threads and coroutines start with a return address of zero. But so many words are zero that
// a wrong rule often finds one too. `walk` has found one, in a step from `before`.
static enum step judge_zero(struct walk *walk, struct walk *before, struct stack *stack,
			    struct site *site)
{
	struct site_cache *sites = &stack->table->sites;

	if (site_trusts_zero(sites, walk->arch, site))
		return STEP_OUTERMOST;

	const struct rule *other = site_fallback(sites, walk->arch, site);
	const uint64_t caller_sp = walk->caller_sp;
	const bool is_frame = before->is_interrupted || site->could_be_caller;

	walk->caller_sp = 0;
	if (!is_frame && !site->is_entered_by_return)
		return STEP_FAILED;
	if (other && apply_rule(before, other) == STEP_TAKEN) {
		if (!before->pc.value && before->caller_sp == caller_sp)
			return STEP_OUTERMOST;
		if (could_return_to(stack, before->pc)) {
			// A frame record shows that there are callers, but may skip some.
			if (other->cfa.base != arch_slot(walk->arch, walk->arch->dwarf_sp))
				return STEP_FAILED;
			*walk->registers = *before->registers;
			before->registers = walk->registers;
			*walk = *before;
			return STEP_TAKEN;
		}
	}
	return has_frames_above(walk, stack) ? STEP_FAILED : STEP_OUTERMOST;
}

static enum step step_whole(struct walk *walk, struct stack *stack, uint32_t frame)
{
	struct frame_table *table = stack->table;
	struct site *site = table->list.items[frame].site;
	uint64_t result;

	if (site && registers_read(walk->registers, site->clone_result, &result) == FETCH_OK &&
	    !result)
		return STEP_OUTERMOST;
	if (!site || !site->rule)
		return STEP_FAILED;

	struct registers registers = *walk->registers;
	struct walk before = *walk;
	before.registers = &registers;

	enum step step = apply_rule(walk, site->rule);
	if (step == STEP_TAKEN && returns_to_zero(walk))
		return judge_zero(walk, &before, stack, site);
	if (step != STEP_FAILED || !site->rule_is_from_cfi)
		return step;

	const struct rule *fallback = site_fallback(&table->sites, walk->arch, site);
	return fallback ? apply_rule(walk, fallback) : STEP_FAILED;
}

static bool last_frame_trusts_zero(struct stack *stack, const struct p2p_arch *arch)
{
	struct frame_table *table = stack->table;

	return site_trusts_zero(&table->sites, arch,
				table->list.items[stack->frames[stack->depth - 1]].site);
}

// A guess from the stack pointer comes from reading the code, and is rarely wrong. One from a frame
// pointer may lead past the dump only because the register holds something else.
static bool has_frame_size(const struct stack *stack, const struct p2p_arch *arch)
{
	const struct site *site = stack->table->list.items[stack->frames[stack->depth - 1]].site;

	return !site->rule_is_from_cfi && site->rule->cfa.kind == PLACE_IS &&
	       site->rule->cfa.base == arch_slot(arch, arch->dwarf_sp);
}

// Returns UNWIND_END_COUNT if short rules were not enough. It is inlined so that each kind of rule
// gets a loop without the other's code.
static ALWAYS_INLINE enum unwind_end run(struct walk *walk, struct stack *stack,
					 bool uses_whole_rules)
{
	for (unsigned frames_in_place = 0;;) {
		const struct frame_slot *slot = stack_user_frame(
			stack, walk->pc, walk->is_interrupted ? FRAME_INTERRUPTED : 0);
		if (UNLIKELY(walk->is_guess) && !walk->is_interrupted &&
		    !is_plausible_caller(stack, slot->id))
			return lack_of_rule(stack);
		if (UNLIKELY(slot->id == FRAME_GARBAGE))
			return UNWIND_BAD_ADDRESS;
		if (!stack_push(stack, slot->id))
			return UNWIND_TOO_DEEP;

		const uint64_t pc = walk->pc.value, sp = walk->sp.value;
		struct trail_step *noted = &stack->steps[stack->depth - 1];
		*noted = (struct trail_step){ pc, .into_function = slot->rule.into_function,
					      .is_interrupted = walk->is_interrupted };
		walk->is_guess = false;
		walk->caller_sp = 0;
		enum step step = uses_whole_rules ? step_whole(walk, stack, slot->id)
						  : step_short(walk, slot->rule);
		noted->base = (uint32_t)walk->caller_sp;
		if (step == STEP_NEEDS_WHOLE_RULE)
			return UNWIND_END_COUNT;
		if (step == STEP_OUTERMOST)
			return UNWIND_COMPLETE;
		if (step == STEP_TAKEN && UNLIKELY(returns_to_zero(walk)))
			return uses_whole_rules || last_frame_trusts_zero(stack, walk->arch)
				       ? UNWIND_COMPLETE
				       : UNWIND_END_COUNT;
		if (step != STEP_TAKEN)
			return step == STEP_PAST_DUMP && (!walk->is_guess ||
							  has_frame_size(stack, walk->arch))
				       ? UNWIND_DUMP_EXHAUSTED
				       : lack_of_rule(stack);
		// Callers lie higher up. Only a signal frame may lead down, to another stack.
		if (LIKELY(walk->sp.value > sp))
			frames_in_place = 0;
		else if ((walk->sp.value < sp && !walk->is_interrupted) ||
			 (walk->pc.value == pc && walk->sp.value == sp) ||
			 ++frames_in_place > MAX_FRAMES_IN_PLACE)
			return walk->is_guess ? lack_of_rule(stack) : UNWIND_NO_PROGRESS;
	}
}

static enum unwind_end run_with_whole_rules(struct walk *walk, struct stack *stack,
					    const struct sample *sample)
{
	const struct p2p_arch *arch = walk->arch;
	struct registers registers = { 0 };
	struct expression_scope scope = { arch, &walk->dump, &registers, MAX_EXPRESSION_STEPS };
	struct walk whole = *walk;

	for (uint8_t slot = 0; slot < arch->register_count; slot++) {
		uint64_t value;
		if (sample_register(sample,
				    register_position(sample->event->attr.user_register_mask,
						      arch->registers[slot].perf),
				    &value))
			registers_write(&registers, slot, value);
		// These two may have been corrected for a precise sample.
		if (arch->registers[slot].perf == arch->perf_pc)
			registers.values[slot] = walk->pc.value;
		else if (arch->registers[slot].dwarf == arch->dwarf_sp)
			registers.values[slot] = walk->sp.value;
	}
	whole.registers = &registers;
	whole.scope = &scope;

	enum unwind_end end = run(&whole, stack, true);
	bool is_outside_dump = whole.sp.value - whole.dump.address.value >= whole.dump.bytes.size;
	return end != UNWIND_COMPLETE && whole.has_changed_stacks && is_outside_dump
		       ? UNWIND_OTHER_STACK
		       : end;
}

// A coroutine's first function "returns" to the start of one that switches away, as after
// makecontext(). That has no caller, though its rules claim one.
static bool end_at_coroutine_root(struct stack *stack, uint32_t leaf)
{
	const struct frame *frames = stack->table->list.items;
	uint32_t depth = stack->depth;

	if (depth > leaf && !frames[stack->frames[depth - 1]].mapping)
		depth--;

	const struct site *site = depth > leaf ? frames[stack->frames[depth - 1]].site : NULL;
	if (!site || !site->is_entered_by_return)
		return false;
	stack->depth = depth;
	return true;
}

// The registers may be from just after a precise sample.
static void show_exact_leaf(struct stack *stack, uint32_t leaf, struct vaddr address)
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

// Makes the pc and the registers of a precise sample fit each other. Returns whether the
// instruction was a return, after which they can only be the caller's.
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
		walk->sp.value += walk->dump.word_size;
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
	return walk->pc.value != ip.value && could_return_to(stack, walk->pc) ? UNWIND_COMPLETE
									      : UNWIND_NO_DUMP;
}

// The kernel stops copying at a page that was never touched, as in a large buffer. Then no sample
// in that function shows its caller. If only one is possible, other samples can lead on from there.
static void push_only_caller(const struct walk *start, struct stack *stack, uint32_t leaf)
{
	struct frame_table *table = stack->table;
	const struct trail_step *last = &stack->steps[stack->depth - 1];
	const struct site *site = table->list.items[stack->frames[stack->depth - 1]].site;
	const uint32_t sp = stack->depth - 1 > leaf ? last[-1].base : (uint32_t)start->sp.value;

	if (!site || !last->base || (int32_t)(last->base - sp) < SMALLEST_PAGE)
		return;

	const struct elf_addr caller = site_only_caller(&table->sites, start->arch, site);
	const struct vaddr pc = { last->pc + (caller.value - site->for_plugin.address) };
	if (!caller.value || !could_return_to(stack, pc))
		return;

	// Of the caller's registers, only the stack pointer is known.
	const struct frame_slot *slot = stack_user_frame(stack, pc, 0);
	const struct short_rule rule = slot->rule;
	if ((rule.flags & (SHORT_VALID | SHORT_CFA_FROM_FP | SHORT_OUTERMOST)) == SHORT_VALID &&
	    stack_push(stack, slot->id))
		stack->steps[stack->depth - 1] =
			(struct trail_step){ pc.value,
					     last->base + (uint32_t)rule.cfa_offset +
						     (uint32_t)start->arch->sp_from_cfa,
					     .into_function = rule.into_function };
}

enum unwind_end dump_walk(struct stack *stack, const struct sample *sample,
			  const struct register_layout *layout, bool is_sampled_here)
{
	const struct p2p_arch *arch = layout->arch;
	struct walk start = { .arch = arch, .is_interrupted = true };
	const bool is_exact = is_sampled_here && sample->ip_is_exact && sample->ip;
	const struct vaddr ip = { sample->ip };
	const uint32_t leaf = stack->depth;

	if (!sample_register(sample, layout->pc, &start.pc.value))
		return UNWIND_NO_DUMP;

	bool has_sp = sample_register(sample, layout->sp, &start.sp.value);
	start.has_fp = sample_register(sample, layout->fp, &start.fp);
	start.has_link = sample_register(sample, layout->link, &start.link);
	start.dump = (struct stack_dump){
		.bytes = has_sp ? sample->stack : (struct span){ 0 },
		.address = start.sp,
		.word_mask = arch->word_size == 4 ? UINT32_MAX : UINT64_MAX,
		.word_size = (uint8_t)arch->word_size,
		.big_endian = sample->big_endian,
	};

	if (is_exact && is_after_retirement(sample) && align_with_retired(&start, stack, ip)) {
		enum unwind_end end = push_returned(&start, stack, ip);
		if (end != UNWIND_COMPLETE)
			return end;
	}

	const uint32_t depth = stack->depth;
	struct walk brief = start;
	enum unwind_end end = run(&brief, stack, false);
	if (end == UNWIND_END_COUNT) {
		stack->depth = depth;
		end = run_with_whole_rules(&start, stack, sample);
	}
	if (end == UNWIND_BAD_ADDRESS && end_at_coroutine_root(stack, depth))
		end = UNWIND_COMPLETE;
	if (is_exact && stack->depth > leaf)
		show_exact_leaf(stack, leaf, ip);
	// If the kernel stopped before the dump was full, a larger one would not help.
	if (end != UNWIND_DUMP_EXHAUSTED || sample->stack_is_full)
		return end;
	push_only_caller(&start, stack, leaf);
	return UNWIND_NO_DUMP;
}
