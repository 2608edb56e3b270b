#include "unwind/dump_walk.h"

#include "unwind/lost_frame.h"
#include "unwind/precise.h"
#include "unwind/zero_return.h"

// Frames that take no stack can follow one another, but not for ever.
enum {
	MAX_FRAMES_IN_PLACE = 8
};

enum {
	LARGEST_GUESSED_FRAME = 1 << 20 // a pointer that leads further may be to other memory
};

// A smaller frame cannot hold a whole page that nothing has touched.
enum {
	SMALLEST_PAGE = 4096
};

static inline enum fetch read_near_cfa(const struct stack_dump *dump, uint64_t cfa, int16_t offset,
				       uint64_t *ret)
{
	return stack_dump_read(dump, (struct vaddr){ cfa + (uint64_t)offset }, ret);
}

// Whatever this cannot do, it leaves to the whole rule, which may still find a way.
static ALWAYS_INLINE enum step step_short(struct walk *walk, struct short_rule rule)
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
		outcome = read_near_cfa(&walk->dump, cfa, rule.ra_offset, &walk->pc.value);
	if (UNLIKELY(outcome != FETCH_OK))
		return outcome == FETCH_PAST_DUMP ? STEP_PAST_DUMP : STEP_NEEDS_WHOLE_RULE;
	if (rule.flags & SHORT_FP_SAVED) {
		outcome = read_near_cfa(&walk->dump, cfa, rule.fp_offset, &walk->fp);
		if (!walk_keeps_register(walk, outcome))
			walk->has_fp = outcome == FETCH_OK;
	}
	walk->sp.value = walk->caller_sp;
	walk->has_link = walk->is_interrupted = false;
	return STEP_TAKEN;
}

// Nearly every caller has been met before, keeps its return address on the stack, and lies below
// its own caller. This goes through such frames with its state in registers, up to the first that
// is not.
static void pass_usual_callers(struct walk *walk, struct stack *stack)
{
	const struct frame_table *table = stack->table;
	const struct stack_dump dump = walk->dump;
	const uint64_t sp_from_cfa = (uint64_t)walk->arch->sp_from_cfa;
	const uintptr_t tree = (uintptr_t)stack->view->user.code;
	const unsigned flags = stack->task_flags;
	const uint32_t max_depth = table->setup->max_depth;
	uint64_t pc = walk->pc.value, sp = walk->sp.value, fp = walk->fp;
	uint32_t depth = stack->depth;

	for (; depth < max_depth; depth++) {
		const struct cached_range *range = stack_cached_range(stack, (struct vaddr){ pc });
		if (range->tree != tree || pc - range->start.value >= range->size)
			break;

		const struct frame_slot *slot = frame_table_probe(table, (struct vaddr){ pc },
								  frame_key(range->mapping, flags));
		const struct short_rule rule = slot->rule;
		const uint64_t cfa =
			(rule.flags & SHORT_CFA_FROM_FP ? fp : sp) + (uint64_t)rule.cfa_offset;
		const uint64_t caller_sp = (cfa + sp_from_cfa) & dump.word_mask;
		uint64_t caller_pc;

		if ((rule.flags & ~(SHORT_CFA_FROM_FP | SHORT_FP_SAVED)) != SHORT_VALID ||
		    slot->id == FRAME_GARBAGE || caller_sp <= sp ||
		    read_near_cfa(&dump, cfa, rule.ra_offset, &caller_pc) != FETCH_OK ||
		    !caller_pc ||
		    ((rule.flags & SHORT_FP_SAVED) &&
		     read_near_cfa(&dump, cfa, rule.fp_offset, &fp) != FETCH_OK))
			break;
		stack->frames[depth] = slot->id;
		stack->steps[depth] = (struct trail_step){ pc, (uint32_t)caller_sp,
							   .into_function = rule.into_function };
		pc = caller_pc;
		sp = caller_sp;
	}
	walk->pc.value = pc;
	walk->sp.value = sp;
	walk->fp = fp;
	stack->depth = depth;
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

	enum step step = walk_apply_rule(walk, site->rule);
	// A plugin may take a jump for a return, as in a retpoline.
	if (step == STEP_TAKEN && site->disputed_cfi && walk->pc.value &&
	    !stack_could_return_to(stack, walk->pc)) {
		walk_assign(walk, &before);
		step = walk_apply_rule(walk, site->disputed_cfi);
	}
	if (step == STEP_TAKEN && walk_returns_to_zero(walk))
		return zero_return_judge(walk, &before, stack, site);
	if (step != STEP_FAILED || !site->rule_is_from_cfi)
		return step;

	const struct rule *fallback = site_fallback(&table->sites, walk->arch, site);
	return fallback ? walk_apply_rule(walk, fallback) : STEP_FAILED;
}

static bool last_frame_trusts_zero(struct stack *stack, const struct p2p_arch *arch)
{
	struct frame_table *table = stack->table;

	return site_trusts_zero(&table->sites, arch,
				table->list.items[stack->frames[stack->depth - 1]].site);
}

// Why a guessed rule, for the frame at `sp`, read past the dump. A frame size comes from reading
// the code, and is rarely wrong. A frame pointer or back chain may hold anything, so it must lead a
// little way up a stack that goes on.
static enum unwind_end end_of_guess(const struct walk *walk, const struct stack *stack, uint64_t sp)
{
	const struct p2p_arch *arch = walk->arch;
	const struct site *site = stack->table->list.items[stack->frames[stack->depth - 1]].site;
	const struct place cfa =
		(site->rule->flags & P2P_RULE_GUESS ? site->rule : site->fallback)->cfa;
	const bool is_from_sp = cfa.base == arch_slot(arch, arch->dwarf_sp);
	const uint64_t size = walk->caller_sp - sp;
	const bool stays_on_stack =
		walk->caller_sp ? size <= LARGEST_GUESSED_FRAME && size % arch->slot_size == 0
				: is_from_sp;
	const enum unwind_end lack = lack_of_rule(stack);

	return (is_from_sp && cfa.kind == PLACE_IS) ||
			       (lack == UNWIND_NO_RULE && walk->dump_is_full && stays_on_stack)
		       ? UNWIND_DUMP_EXHAUSTED
		       : lack;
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
		    !stack_is_plausible_caller(stack, slot->id))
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
		if (step == STEP_TAKEN && UNLIKELY(walk_returns_to_zero(walk)))
			return uses_whole_rules || last_frame_trusts_zero(stack, walk->arch)
				       ? UNWIND_COMPLETE
				       : UNWIND_END_COUNT;
		if (step == STEP_PAST_DUMP)
			return walk->is_guess ? end_of_guess(walk, stack, sp)
					      : UNWIND_DUMP_EXHAUSTED;
		if (step != STEP_TAKEN)
			return lack_of_rule(stack);
		// Callers lie higher up. Only a signal frame may lead down, to another stack.
		if (LIKELY(walk->sp.value > sp))
			frames_in_place = 0;
		else if ((walk->sp.value < sp && !walk->is_interrupted) ||
			 (walk->pc.value == pc && walk->sp.value == sp) ||
			 ++frames_in_place > MAX_FRAMES_IN_PLACE)
			return walk->is_guess ? lack_of_rule(stack) : UNWIND_NO_PROGRESS;
		if (!uses_whole_rules && !frames_in_place && !walk->is_guess && walk->has_fp)
			pass_usual_callers(walk, stack);
	}
}

static enum unwind_end run_with_whole_rules(const struct walk *walk, struct stack *stack,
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
	// And the frame pointer, if it was stale.
	if (walk->has_fp)
		registers_write(&registers, arch_slot(arch, arch->dwarf_fp), walk->fp);
	else
		registers_forget(&registers, arch_slot(arch, arch->dwarf_fp));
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

static ALWAYS_INLINE enum unwind_end walk_from(const struct walk *start, struct stack *stack,
					       const struct sample *sample)
{
	const uint32_t depth = stack->depth;
	struct walk brief = *start;
	enum unwind_end end = run(&brief, stack, false);

	if (end == UNWIND_END_COUNT) {
		stack->depth = depth;
		end = run_with_whole_rules(start, stack, sample);
	}
	return end == UNWIND_BAD_ADDRESS && end_at_coroutine_root(stack, depth) ? UNWIND_COMPLETE
										: end;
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
	if (!caller.value || !stack_could_return_to(stack, pc))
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

// A task's ABI is that of its program, unless that is missing or its registers cannot be.
static const struct p2p_arch *arch_of_program(const struct stack *stack,
					      const struct p2p_arch *usual)
{
	const struct mapping *program = stack->view->user.program;
	struct binary *bin =
		program ? mapped_object_binary(program->object, stack->table->setup->finder) : NULL;
	const struct p2p_arch *arch = bin ? binary_info(bin)->arch : NULL;

	return arch && arch->elf_machine == usual->elf_machine &&
			       arch->slot_size == usual->slot_size
		       ? arch
		       : usual;
}

enum unwind_end dump_walk(struct stack *stack, const struct sample *sample,
			  const struct register_layout *layout, bool is_sampled_here)
{
	struct register_layout own_layout;

	if (UNLIKELY(stack->table->setup->has_other_abis)) {
		own_layout = register_layout_of(layout->mask, arch_of_program(stack, layout->arch));
		layout = &own_layout;
	}

	const struct p2p_arch *arch = layout->arch;
	struct walk start = { .arch = arch,
			      .is_interrupted = true,
			      .dump_is_full = sample->stack_is_full };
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
		.slot_size = (uint8_t)arch->slot_size,
		.big_endian = sample->big_endian,
	};

	if (is_exact) {
		enum unwind_end end = precise_begin(&start, stack, sample);
		if (end != UNWIND_COMPLETE)
			return end;
	}

	const enum unwind_end end =
		UNLIKELY(arch->loses_frame_pointer) && lost_frame_is_possible(&start, stack, sample)
			? lost_frame_walk(walk_from, &start, stack, sample)
			: walk_from(&start, stack, sample);
	if (is_exact && stack->depth > leaf)
		precise_show_leaf(stack, leaf, ip);
	// If the kernel stopped before the dump was full, a larger one would not help.
	if (end != UNWIND_DUMP_EXHAUSTED || sample->stack_is_full)
		return end;
	push_only_caller(&start, stack, leaf);
	return UNWIND_NO_DUMP;
}
