#include <string.h>

#include "trace_path.h"

enum {
	MAX_STEPS = 4096,	   // instructions over all paths; then the trace ends with no rule
	MAX_NEAR_STEPS = 128,	   // the same, for checking CFI
	MAX_START_DISTANCE = 2048, // bytes that are searched for a start without a symbol
	MAX_EPILOGUE_TAIL = 40,	   // bytes from freeing a frame to the jump of a tail call
	MAX_START_TRIES = 4,	   // each costs a trace
	MAX_PROLOGUE_SIZE = 48,	   // bytes from a start to its last push
};

// Takes up the path that has passed the fewest calls, since any call might not return.
static void resume(struct p2p_trace *trace)
{
	unsigned best = 0;

	for (unsigned i = 1; i < trace->waiting_count; i++)
		if (trace->waiting[i].calls <= trace->waiting[best].calls)
			best = i;
	trace->path = trace->waiting[best];
	if (best != --trace->waiting_count)
		trace->waiting[best] = trace->waiting[trace->waiting_count];
}

// A call loses the link register. So a path that runs on past a call that never returns, into
// another function, finds no return address there.
static void return_from_call(struct p2p_trace *trace, uint64_t address)
{
	const struct p2p_trace_machine *machine = trace->machine;

	if (trace->stops_at_calls || address == trace->function_end ||
	    (machine->is_dead_end && machine->is_dead_end(trace->code, address)))
		return;

	const int32_t popped =
		machine->callee_pops
			? machine->callee_pops(machine->arch, trace->image, trace->code, address)
			: 0;
	if (popped == P2P_TRACE_NEVER_RETURNS)
		return;
	// A prologue that has aligned the stack may call a routine that only reads the pc.
	const struct p2p_value cfa =
		p2p_value_is(machine->arch->dwarf_sp, p2p_slot_size(machine->arch));
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		if (reg != machine->arch->dwarf_sp && !is_preserved(machine, reg) &&
		    !(trace->path.has_realigned && p2p_value_equals(get_register(trace, reg), cfa)))
			p2p_trace_forget(trace, reg);

	const struct p2p_value sp = get_register(trace, machine->arch->dwarf_sp);
	if (sp.how == P2P_IS && sp.base == machine->arch->dwarf_sp)
		trace->path.sp_at_call =
			sp.offset > trace->path.sp_at_call ? sp.offset : trace->path.sp_at_call;
	p2p_trace_add(trace, machine->arch->dwarf_sp, machine->arch->dwarf_sp, popped);
	trace->path.calls++;
	p2p_trace_fork(trace, address);
}

static void prepare(struct p2p_trace *trace, const struct p2p_trace_machine *machine,
		    const struct p2p_image *image, const struct p2p_code *code)
{
	trace->machine = machine;
	trace->image = image;
	trace->code = code;
	trace->function_end = 0;
	trace->tail_call_rule = NULL;
	trace->stops_at_calls = trace->has_reached_goal = trace->switches_stacks = false;
}

static void begin(struct p2p_trace *trace, const struct p2p_site *goal)
{
	trace->goal = goal;
	trace->steps_left = trace->stops_at_calls ? MAX_NEAR_STEPS : MAX_STEPS;
	trace->waiting_count = trace->start_count = 0;
	trace->path = (struct path){ .sp_at_call = -MAX_OFFSET };
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		trace->path.registers[reg] = p2p_value_is(reg, 0);
}

// Whether the instruction at `address` frees stack, and leads straight to `jump`.
static bool pops_before(struct p2p_trace *trace, uint64_t address, uint64_t jump)
{
	const unsigned sp = trace->machine->arch->dwarf_sp;

	begin(trace, NULL);
	while (address < jump) {
		const struct p2p_trace_step step =
			trace->machine->step(trace, trace->code, address);
		const struct p2p_value value = get_register(trace, sp);

		if (step.flow != P2P_TRACE_NEXT || value.how != P2P_IS || value.base != sp ||
		    value.offset <= 0)
			return false;
		address += step.size;
	}
	return address == jump;
}

static bool follows_epilogue(const struct p2p_trace *outer, uint64_t jump)
{
	const unsigned align = outer->machine->arch->insn_align;
	struct p2p_trace trace; // too large to zero for nothing

	prepare(&trace, outer->machine, outer->image, outer->code);
	for (unsigned back = align; back <= MAX_EPILOGUE_TAIL; back += align)
		if (p2p_code_left(outer->code, jump - back) &&
		    pops_before(&trace, jump - back, jump))
			return true;
	return false;
}

// An indirect jump is a tail call if the path has fetched the return address from the stack, or
// the frame has just been freed.
static bool make_tail_call_rule(struct p2p_trace *trace, uint64_t jump, struct p2p_rule *ret)
{
	const struct p2p_arch *arch = trace->machine->arch;

	if (arch->dwarf_ra == P2P_NONE)
		return false;

	struct p2p_value link = get_register(trace, arch->dwarf_ra);
	struct p2p_value sp = get_register(trace, arch->dwarf_sp);
	// Start-up code clears the link as it hands over. The zeroed rule marks it as outermost.
	if (p2p_value_equals(link, p2p_value_is(CONSTANT, 0)))
		return true;
	return (link.how == P2P_AT
			? sp.base == link.base && sp.offset - arch->sp_from_cfa > link.offset
			: follows_epilogue(trace, jump)) &&
	       p2p_trace_rule_at_return(trace, arch->dwarf_ra, ret);
}

static void note_tail_call(struct p2p_trace *trace, uint64_t jump, uint64_t target)
{
	struct p2p_symbol callee;

	if (trace->tail_call_rule && trace->image->function_at(trace->image, target, &callee) &&
	    callee.address == target && !strstr(callee.name, ".cold") &&
	    make_tail_call_rule(trace, jump, trace->tail_call_rule))
		trace->tail_call_rule = NULL;
}

static bool is_goal(const struct p2p_trace *trace, uint64_t address, bool is_interrupted)
{
	return trace->goal && trace->goal->address == address &&
	       !!(trace->goal->flags & P2P_SITE_INTERRUPTED) == is_interrupted;
}

// A prologue comes before any call. So a path from a likely start that meets one later has passed a
// call that never returns, and would count the frames of two functions.
static bool has_entered_next_function(const struct p2p_trace *trace, uint64_t address)
{
	const struct p2p_trace_machine *machine = trace->machine;

	return trace->goal && trace->path.calls && !trace->function_end &&
	       machine->looks_like_start && machine->looks_like_start(trace->code, address);
}

static bool follow_path(struct p2p_trace *trace, struct p2p_rule *ret)
{
	uint64_t address = trace->path.address;

	while (trace->steps_left && p2p_code_left(trace->code, address)) {
		trace->steps_left--;
		if (has_entered_next_function(trace, address))
			return false;
		if (is_goal(trace, address, true))
			return p2p_trace_rule_from_start(trace, ret);

		struct p2p_trace_step step = trace->machine->step(trace, trace->code, address);

		address += step.size;
		switch (step.flow) {
		case P2P_TRACE_NEXT:
			break;
		case P2P_TRACE_BRANCH:
			p2p_trace_fork(trace, step.target);
			break;
		case P2P_TRACE_JUMP:
			note_tail_call(trace, address - step.size, step.target);
			p2p_trace_fork(trace, step.target);
			return false;
		case P2P_TRACE_CALL:
			if (is_goal(trace, address, false))
				return p2p_trace_rule_from_start(trace, ret);
			return_from_call(trace, address);
			return false;
		case P2P_TRACE_RETURN:
			return !trace->goal &&
			       p2p_trace_rule_at_return(trace, (unsigned)step.target, ret);
		case P2P_TRACE_RETURN_BY_CFA:
			return !trace->goal &&
			       p2p_trace_rule_by_cfa(trace, (unsigned)step.target, ret);
		case P2P_TRACE_INDIRECT:
			return !trace->goal && make_tail_call_rule(trace, address - step.size, ret);
		case P2P_TRACE_STOP:
			return false;
		}
	}
	return false;
}

static bool follow_paths(struct p2p_trace *trace, struct p2p_rule *ret)
{
	while (trace->waiting_count && trace->steps_left) {
		resume(trace);
		if (follow_path(trace, ret))
			return true;
	}
	return false;
}

static bool trace_from(struct p2p_trace *trace, uint64_t start, const struct p2p_site *site,
		       struct p2p_rule *ret)
{
	begin(trace, site);
	p2p_trace_fork(trace, start);
	return follow_paths(trace, ret);
}

// The middle of a prologue can look like a start too, so the search goes on for a little way.
static bool trace_from_likely_start(struct p2p_trace *trace, const struct p2p_site *site,
				    struct p2p_rule *ret)
{
	const struct p2p_trace_machine *machine = trace->machine;
	uint64_t reach = machine->looks_like_start ? MAX_START_DISTANCE : 0;
	bool is_found = false;

	for (uint64_t back = 0, tries = 0; back < reach && tries < MAX_START_TRIES; back++) {
		const uint64_t start = p2p_site_inside(site) - back;

		if (start % machine->arch->insn_align ||
		    !machine->looks_like_start(trace->code, start))
			continue;
		tries++;

		struct p2p_rule rule = { 0 };
		if (trace_from(trace, start, site, &rule)) {
			*ret = rule;
			is_found = true;
			reach = back + MAX_PROLOGUE_SIZE;
		}
	}
	// Where calls push, a wrong start mostly leaves the stack out of line at a call. 32-bit
	// code does not align every call.
	return is_found &&
	       ((site->flags & P2P_SITE_INTERRUPTED) || machine->arch->dwarf_ra != P2P_NONE ||
		p2p_slot_size(machine->arch) < 8 || ret->cfa.offset % 16 == 0);
}

// Where calls push, a path that runs past a call that never returns, and through the function after
// it, makes it seem that the call was made with no frame at all. Few really are.
static bool may_have_overrun(const struct p2p_trace *trace, const struct p2p_rule *rule)
{
	const struct p2p_arch *arch = trace->machine->arch;

	return p2p_value_equals(
		rule->cfa,
		p2p_value_is(arch->dwarf_sp, trace->path.sp_at_call + p2p_slot_size(arch)));
}

// The link may be on its way to the stack in another register, which may_read_stale_link() misses.
// If the frame pointer is a copy of the stack pointer by then, the two offsets are equal.
static bool may_have_stored_link(const struct p2p_trace *trace, const struct p2p_rule *rule)
{
	const struct path *path = &trace->path;

	for (unsigned i = 0; rule->return_address.how == P2P_AT && i < path->slot_count; i++)
		if (path->slots[i].place.base != rule->cfa.base &&
		    path->slots[i].place.offset == rule->cfa.offset + rule->return_address.offset)
			return true;
	return false;
}

// Whether a rule found from the function's start would be better.
static bool is_doubtful(const struct p2p_trace *trace, const struct p2p_site *site,
			const struct p2p_rule *rule)
{
	const struct p2p_arch *arch = trace->machine->arch;

	// The prologue may not have stored that word yet.
	if (rule->cfa.how == P2P_AT)
		return true;
	if (arch->dwarf_ra == P2P_NONE)
		return may_have_overrun(trace, rule);
	if ((site->flags & P2P_SITE_INTERRUPTED) && may_have_stored_link(trace, rule))
		return true;
	// perf does not record every register, and a caller's CFI is passed over only for lack of
	// one.
	return rule->cfa.base != arch->dwarf_sp &&
	       (!is_preserved(trace->machine, rule->cfa.base) ||
		(site->flags & (P2P_SITE_HAS_CFI | P2P_SITE_INTERRUPTED)) == P2P_SITE_HAS_CFI);
}

// Such code has no frame, so the link leads to its caller until it is overwritten. A frame record
// would be some other function's.
static bool make_switching_rule(const struct p2p_trace *trace, struct p2p_rule *ret)
{
	ret->flags = trace->loads_link ? P2P_RULE_GUESS : P2P_RULE_LOST;
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		if (is_preserved(trace->machine, reg))
			p2p_rule_save(ret, reg, unknown);
	return p2p_rule_for_stub(trace->machine->arch, 0, ret);
}

bool p2p_trace_rule(const struct p2p_trace_machine *machine, const struct p2p_site *site,
		    const struct p2p_code *code, struct p2p_rule *ret)
{
	struct p2p_symbol function;
	struct p2p_trace trace; // too large to zero for nothing
	const bool has_symbol =
		site->image->function_at(site->image, p2p_site_inside(site), &function) &&
		function.size;

	prepare(&trace, machine, site->image, code);
	trace.function_end = has_symbol ? function.address + function.size : 0;
	begin(&trace, NULL);
	if (site->flags & P2P_SITE_INTERRUPTED)
		p2p_trace_fork(&trace, site->address);
	else
		return_from_call(&trace, site->address);

	const bool has_returned = follow_paths(&trace, ret);
	if (!has_returned && trace.switches_stacks && (site->flags & P2P_SITE_INTERRUPTED))
		return make_switching_rule(&trace, ret);
	if (!machine->traces_from_start || (has_returned && !is_doubtful(&trace, site, ret)))
		return has_returned;

	// A part that the compiler has split off is entered by a jump, with the frame already made.
	// No call enters a program either.
	struct p2p_rule from_start = { 0 };
	if (has_symbol ? strstr(function.name, ".cold") || strcmp(function.name, "_start") == 0 ||
				 !trace_from(&trace, function.address, site, &from_start)
		       : !trace_from_likely_start(&trace, site, &from_start))
		return has_returned;
	*ret = from_start;
	return true;
}

bool p2p_trace_near_end(const struct p2p_trace_machine *machine, const struct p2p_site *site,
			const struct p2p_code *code, struct p2p_rule *ret)
{
	struct p2p_trace trace; // too large to zero for nothing
	struct p2p_rule at_tail_call = { 0 };

	prepare(&trace, machine, site->image, code);
	trace.stops_at_calls = true;
	if (machine->arch->dwarf_ra != P2P_NONE)
		trace.tail_call_rule = &at_tail_call;
	begin(&trace, NULL);
	p2p_trace_fork(&trace, site->address);
	if (follow_paths(&trace, ret))
		return true;
	// The function that a tail call leads to may make a call on every path.
	if (!at_tail_call.flags)
		return false;
	*ret = at_tail_call;
	return true;
}

bool p2p_trace_near_start(const struct p2p_trace_machine *machine, const struct p2p_site *site,
			  const struct p2p_code *code, uint64_t start, struct p2p_rule *ret)
{
	struct p2p_trace trace; // too large to zero for nothing

	prepare(&trace, machine, site->image, code);
	trace.stops_at_calls = true;
	if (!trace_from(&trace, start, site, ret) && trace.has_reached_goal)
		ret->flags = P2P_RULE_LOST;
	return trace.has_reached_goal;
}

bool p2p_trace_end(const struct p2p_trace_machine *machine, const struct p2p_code *code,
		   uint64_t start, uint64_t limit, uint64_t *ret)
{
	struct p2p_trace trace;	   // too large to zero for nothing
	uint64_t furthest = start; // that a branch leads to

	prepare(&trace, machine, NULL, code);
	begin(&trace, NULL);
	for (*ret = start; *ret < limit && p2p_code_left(code, *ret);) {
		trace.waiting_count = trace.start_count = 0;

		const struct p2p_trace_step step = machine->step(&trace, code, *ret);
		if (!step.size || step.flow == P2P_TRACE_INDIRECT)
			return false;
		*ret += step.size;
		// What it calls is another function, even if it seems to run on into that.
		if (step.flow == P2P_TRACE_CALL && step.target > *ret && step.target < limit)
			limit = step.target;
		if (step.flow == P2P_TRACE_JUMP || step.flow == P2P_TRACE_BRANCH)
			p2p_trace_fork(&trace, step.target);
		for (unsigned i = 0; i < trace.start_count; i++)
			if (trace.starts[i] > furthest && trace.starts[i] < limit)
				furthest = trace.starts[i];
		if (step.flow != P2P_TRACE_NEXT && step.flow != P2P_TRACE_CALL &&
		    step.flow != P2P_TRACE_BRANCH && furthest < *ret)
			return *ret <= limit;
	}
	return *ret == limit;
}

bool p2p_trace_decode(const struct p2p_trace_machine *machine, const struct p2p_code *code,
		      uint64_t address, struct p2p_decoded *ret)
{
	static const uint8_t flows[] = {
		[P2P_TRACE_NEXT] = P2P_FLOW_NEXT,     [P2P_TRACE_STOP] = P2P_FLOW_NEXT,
		[P2P_TRACE_CALL] = P2P_FLOW_CALL,     [P2P_TRACE_JUMP] = P2P_FLOW_JUMP,
		[P2P_TRACE_BRANCH] = P2P_FLOW_JUMP,   [P2P_TRACE_INDIRECT] = P2P_FLOW_JUMP,
		[P2P_TRACE_RETURN] = P2P_FLOW_RETURN, [P2P_TRACE_RETURN_BY_CFA] = P2P_FLOW_RETURN,
	};
	struct p2p_trace trace;

	prepare(&trace, machine, NULL, code);
	begin(&trace, NULL);

	const struct p2p_trace_step step = machine->step(&trace, code, address);
	const bool is_direct = step.flow == P2P_TRACE_JUMP || step.flow == P2P_TRACE_BRANCH;
	*ret = (struct p2p_decoded){ flows[step.flow], step.size, is_direct ? step.target : 0,
				     step.flow == P2P_TRACE_BRANCH || trace.start_count };
	return step.size && step.size <= p2p_code_left(code, address);
}
