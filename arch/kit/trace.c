#include <perf2pprof/kit/trace.h>

#include <string.h>

#include <perf2pprof/kit/rule.h>

enum {
	MAX_STEPS = 4096,	   // instructions over all paths; then the trace ends with no rule
	MAX_PATHS = 256,	   // started in one trace; later branches are not followed
	MAX_WAITING_PATHS = 32,	   // a branch met while this many wait is not followed
	MAX_SLOTS = 32,		   // stack words that a path remembers storing
	MAX_OFFSET = 1 << 28,	   // keeps sums within int32_t; a value past it becomes unknown
	MAX_START_DISTANCE = 2048, // bytes that are searched for a start without a symbol
	MAX_START_TRIES = 4,	   // each costs a trace
	MAX_PROLOGUE_SIZE = 48,	   // bytes from a start to its last push
};

enum {
	CONSTANT = P2P_NONE // as a value's base
};

// A register's value is in terms of those at the site: P2P_IS for a sum, P2P_AT for a word that was
// on the stack by then, and P2P_UNDEFINED for anything else.
struct path {
	uint64_t address;
	unsigned calls;
	int32_t sp_at_call; // the highest at any of them, from that at the outset
	struct p2p_value registers[P2P_TRACE_REGISTERS];
	unsigned slot_count;
	struct {
		struct p2p_value place, content;
	} slots[MAX_SLOTS]; // what the path has stored on the stack
};

struct p2p_trace {
	const struct p2p_trace_machine *machine;
	const struct p2p_image *image;
	const struct p2p_code *code;
	uint64_t function_end;	     // 0 if unknown
	const struct p2p_site *goal; // where a trace from the function's start ends; otherwise NULL
	unsigned steps;
	struct path path;
	unsigned waiting_count;
	struct path waiting[MAX_WAITING_PATHS];
	unsigned start_count;
	uint64_t starts[MAX_PATHS];
};

static const struct p2p_value unknown = { P2P_UNDEFINED, 0, 0 };

static struct p2p_value sum(struct p2p_value value, int64_t amount)
{
	if (!amount)
		return value;
	if (value.how != P2P_IS || amount < -MAX_OFFSET - value.offset ||
	    amount > MAX_OFFSET - value.offset)
		return unknown;
	return p2p_value_is(value.base, value.offset + (int32_t)amount);
}

void p2p_trace_add(struct p2p_trace *trace, unsigned to, unsigned from, int64_t amount)
{
	trace->path.registers[to] = sum(trace->path.registers[from], amount);
}

void p2p_trace_constant(struct p2p_trace *trace, unsigned to, int64_t value)
{
	trace->path.registers[to] = sum(p2p_value_is(CONSTANT, 0), value);
}

void p2p_trace_add_register(struct p2p_trace *trace, unsigned to, unsigned from, int factor,
			    unsigned amount)
{
	struct p2p_value value = trace->path.registers[amount];

	if (value.how == P2P_IS && value.base == CONSTANT)
		p2p_trace_add(trace, to, from, (int64_t)factor * value.offset);
	else
		p2p_trace_forget(trace, to);
}

void p2p_trace_forget(struct p2p_trace *trace, unsigned reg)
{
	trace->path.registers[reg] = unknown;
}

// The slot's index, or the count if there is none.
static unsigned find_slot(const struct path *path, struct p2p_value place)
{
	unsigned i = 0;

	while (i < path->slot_count && !p2p_value_equals(path->slots[i].place, place))
		i++;
	return i;
}

// A word that the path has stored itself, as in a prologue, is not yet in the sampled stack.
void p2p_trace_load(struct p2p_trace *trace, unsigned to, unsigned base, int64_t offset)
{
	struct path *path = &trace->path;
	struct p2p_value place = sum(path->registers[base], offset);
	unsigned slot = find_slot(path, place);

	if (place.how != P2P_IS || place.base == CONSTANT)
		path->registers[to] = unknown;
	else if (slot < path->slot_count)
		path->registers[to] = path->slots[slot].content;
	else
		path->registers[to] = p2p_value_at(place.base, place.offset);
}

void p2p_trace_store(struct p2p_trace *trace, unsigned from, unsigned base, int64_t offset)
{
	struct path *path = &trace->path;
	struct p2p_value place = sum(path->registers[base], offset);
	unsigned slot = find_slot(path, place);

	// Any other base may have been changed by an instruction that was ignored.
	if (base != trace->machine->arch->dwarf_sp || place.how != P2P_IS || slot == MAX_SLOTS)
		return;
	if (slot == path->slot_count)
		path->slot_count++;
	path->slots[slot].place = place;
	path->slots[slot].content = path->registers[from];
}

void p2p_trace_transfer_words(struct p2p_trace *trace, bool is_load, const unsigned *registers,
			      unsigned count, unsigned base, int64_t offset,
			      enum p2p_trace_indexing indexing)
{
	int64_t first = indexing == P2P_TRACE_POST ? 0 : offset;
	int64_t word = p2p_slot_size(trace->machine->arch);

	// The base may be among the registers that are loaded, so it comes last.
	for (unsigned i = 0; i < count; i++)
		if (registers[i] != base)
			p2p_trace_transfer(trace, is_load, registers[i], base, first + i * word);
	for (unsigned i = 0; i < count; i++)
		if (registers[i] == base)
			p2p_trace_transfer(trace, is_load, base, base, first + i * word);
	if (indexing != P2P_TRACE_OFFSET)
		p2p_trace_add(trace, base, base, offset);
}

// Each address starts at most one path, which is what ends loops.
void p2p_trace_fork(struct p2p_trace *trace, uint64_t address)
{
	if (trace->start_count == MAX_PATHS || trace->waiting_count == MAX_WAITING_PATHS)
		return;
	for (unsigned i = 0; i < trace->start_count; i++)
		if (trace->starts[i] == address)
			return;
	trace->starts[trace->start_count++] = address;
	trace->waiting[trace->waiting_count] = trace->path;
	trace->waiting[trace->waiting_count++].address = address;
}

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

static bool is_preserved(const struct p2p_trace_machine *machine, unsigned reg)
{
	return reg < 64 && (machine->preserved >> reg & 1);
}

// A call loses the link register. So a path that runs on past a call that never returns, into
// another function, finds no return address there.
static void return_from_call(struct p2p_trace *trace, uint64_t address)
{
	const struct p2p_trace_machine *machine = trace->machine;

	if (address == trace->function_end ||
	    (machine->is_dead_end && machine->is_dead_end(trace->code, address)))
		return;

	const int32_t popped =
		machine->callee_pops
			? machine->callee_pops(machine->arch, trace->image, trace->code, address)
			: 0;
	if (popped == P2P_TRACE_NEVER_RETURNS)
		return;
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		if (reg != machine->arch->dwarf_sp && !is_preserved(machine, reg))
			p2p_trace_forget(trace, reg);

	const struct p2p_value sp = trace->path.registers[machine->arch->dwarf_sp];
	if (sp.how == P2P_IS && sp.base == machine->arch->dwarf_sp)
		trace->path.sp_at_call =
			sp.offset > trace->path.sp_at_call ? sp.offset : trace->path.sp_at_call;
	p2p_trace_add(trace, machine->arch->dwarf_sp, machine->arch->dwarf_sp, popped);
	trace->path.calls++;
	p2p_trace_fork(trace, address);
}

static bool is_known(struct p2p_value value)
{
	return value.how != P2P_UNDEFINED && value.base != CONSTANT;
}

static struct p2p_value relative_to(struct p2p_value cfa, struct p2p_value value)
{
	return is_known(value) ? p2p_value_from_cfa(cfa, value) : unknown;
}

static bool finish_rule(const struct p2p_trace *trace, struct p2p_value cfa,
			struct p2p_value return_address, struct p2p_rule *ret)
{
	const struct p2p_value *registers = trace->path.registers;

	ret->flags = P2P_RULE_GUESS;
	ret->cfa = cfa;
	ret->return_address = return_address;
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		if (is_preserved(trace->machine, reg) &&
		    !p2p_value_equals(registers[reg], p2p_value_is(reg, 0)))
			p2p_rule_save(ret, reg, relative_to(cfa, registers[reg]));
	return true;
}

// A function that realigns its stack keeps the CFA in its frame.
static bool make_realigned_rule(const struct p2p_trace *trace, unsigned reg, struct p2p_rule *ret)
{
	const struct p2p_value cfa = trace->path.registers[reg];

	return is_known(cfa) &&
	       finish_rule(trace, cfa, p2p_value_at(P2P_CFA, -p2p_slot_size(trace->machine->arch)),
			   ret);
}

// The rule is a guess, since the path may have run through data or past a call that never returns.
static bool make_rule(const struct p2p_trace *trace, unsigned link, struct p2p_rule *ret)
{
	const struct p2p_arch *arch = trace->machine->arch;
	const struct p2p_value *registers = trace->path.registers;
	struct p2p_value sp = registers[arch->dwarf_sp];
	struct p2p_value cfa = sum(sp, -arch->sp_from_cfa);

	if (cfa.how != P2P_IS || !is_known(cfa) || (sp.base == arch->dwarf_sp && sp.offset < 0))
		return false;

	// A word that is not in this frame, or in the caller's save area, is some function pointer.
	struct p2p_value return_address = relative_to(cfa, registers[link]);
	if (return_address.how == P2P_AT ? return_address.base != P2P_CFA
					 : !is_known(return_address) || return_address.offset)
		return false;
	return finish_rule(trace, cfa, return_address, ret);
}

// An indirect jump is a tail call if the path has fetched the return address from the stack.
static bool make_tail_call_rule(const struct p2p_trace *trace, struct p2p_rule *ret)
{
	const struct p2p_arch *arch = trace->machine->arch;

	if (arch->dwarf_ra == P2P_NONE)
		return false;

	struct p2p_value link = trace->path.registers[arch->dwarf_ra];
	struct p2p_value sp = trace->path.registers[arch->dwarf_sp];
	return link.how == P2P_AT && sp.base == link.base &&
	       sp.offset - arch->sp_from_cfa > link.offset && make_rule(trace, arch->dwarf_ra, ret);
}

// Where the value that `reg` had at the function's start was saved, if it was.
static bool find_saved(const struct p2p_trace *trace, unsigned reg, int32_t cfa_from_start,
		       struct p2p_value *ret)
{
	const struct path *path = &trace->path;

	for (unsigned i = 0; i < path->slot_count; i++) {
		if (p2p_value_equals(path->slots[i].content, p2p_value_is(reg, 0)) &&
		    path->slots[i].place.base == trace->machine->arch->dwarf_sp) {
			*ret = p2p_value_at(P2P_CFA, path->slots[i].place.offset - cfa_from_start);
			return true;
		}
	}
	return false;
}

// Here the registers are in terms of those at the function's start, so the rule is their inverse.
static bool make_rule_from_start(const struct p2p_trace *trace, struct p2p_rule *ret)
{
	const struct p2p_arch *arch = trace->machine->arch;
	const struct p2p_value *registers = trace->path.registers;
	const bool pushes = arch->dwarf_ra == P2P_NONE;
	const int32_t cfa_from_start = (pushes ? p2p_slot_size(arch) : 0) - arch->sp_from_cfa;
	// After alloca() or an alignment, only the frame pointer tells where the frame is.
	const unsigned base =
		registers[arch->dwarf_sp].how == P2P_IS ? arch->dwarf_sp : arch->dwarf_fp;
	struct p2p_value return_address = p2p_value_at(P2P_CFA, -p2p_slot_size(arch)), saved;

	if (registers[base].how != P2P_IS || registers[base].base != arch->dwarf_sp ||
	    registers[base].offset > 0)
		return false;
	if (!pushes && !find_saved(trace, arch->dwarf_ra, cfa_from_start, &return_address)) {
		return_address = p2p_value_is(arch->dwarf_ra, 0);
		if (!(trace->goal->flags & P2P_SITE_INTERRUPTED) ||
		    !p2p_value_equals(registers[arch->dwarf_ra], return_address))
			return false;
	}

	ret->flags = P2P_RULE_GUESS;
	ret->cfa = p2p_value_is(base, cfa_from_start - registers[base].offset);
	ret->return_address = return_address;
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++) {
		if (!is_preserved(trace->machine, reg))
			continue;
		if (find_saved(trace, reg, cfa_from_start, &saved))
			p2p_rule_save(ret, reg, saved);
		else if (!p2p_value_equals(registers[reg], p2p_value_is(reg, 0)))
			p2p_rule_save(ret, reg,
				      unknown); // a function that never returns need not keep it
	}
	return true;
}

static bool is_goal(const struct p2p_trace *trace, uint64_t address, bool is_interrupted)
{
	return trace->goal && trace->goal->address == address &&
	       !!(trace->goal->flags & P2P_SITE_INTERRUPTED) == is_interrupted;
}

static bool follow_path(struct p2p_trace *trace, struct p2p_rule *ret)
{
	uint64_t address = trace->path.address;

	while (trace->steps++ < MAX_STEPS && p2p_code_left(trace->code, address)) {
		if (is_goal(trace, address, true))
			return make_rule_from_start(trace, ret);

		struct p2p_trace_step step = trace->machine->step(trace, trace->code, address);

		address += step.size;
		switch (step.flow) {
		case P2P_TRACE_NEXT:
			break;
		case P2P_TRACE_BRANCH:
			p2p_trace_fork(trace, step.target);
			break;
		case P2P_TRACE_JUMP:
			p2p_trace_fork(trace, step.target);
			return false;
		case P2P_TRACE_CALL:
			if (is_goal(trace, address, false))
				return make_rule_from_start(trace, ret);
			return_from_call(trace, address);
			return false;
		case P2P_TRACE_RETURN:
			return !trace->goal && make_rule(trace, (unsigned)step.target, ret);
		case P2P_TRACE_RETURN_BY_CFA:
			return !trace->goal &&
			       make_realigned_rule(trace, (unsigned)step.target, ret);
		case P2P_TRACE_INDIRECT:
			return !trace->goal && make_tail_call_rule(trace, ret);
		case P2P_TRACE_STOP:
			return false;
		}
	}
	return false;
}

static void begin(struct p2p_trace *trace, const struct p2p_site *goal)
{
	trace->goal = goal;
	trace->steps = trace->waiting_count = trace->start_count = 0;
	trace->path = (struct path){ .sp_at_call = -MAX_OFFSET };
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		trace->path.registers[reg] = p2p_value_is(reg, 0);
}

static bool follow_paths(struct p2p_trace *trace, struct p2p_rule *ret)
{
	while (trace->waiting_count && trace->steps < MAX_STEPS) {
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

		if (!machine->looks_like_start(trace->code, start))
			continue;
		tries++;

		struct p2p_rule rule = { 0 };
		if (trace_from(trace, start, site, &rule)) {
			*ret = rule;
			is_found = true;
			reach = back + MAX_PROLOGUE_SIZE;
		}
	}
	// A wrong start mostly leaves the stack out of line at a call.
	return is_found && ((site->flags & P2P_SITE_INTERRUPTED) ||
			    ret->cfa.offset % (2 * p2p_slot_size(machine->arch)) == 0);
}

// Where calls push, a path that runs past a call that never returns, and through the function after
// it, makes it seem that the call was made with no frame at all. Few really are.
static bool may_have_overrun(const struct p2p_trace *trace, const struct p2p_rule *rule)
{
	const struct p2p_arch *arch = trace->machine->arch;

	return arch->dwarf_ra == P2P_NONE &&
	       p2p_value_equals(
		       rule->cfa,
		       p2p_value_is(arch->dwarf_sp, trace->path.sp_at_call + p2p_slot_size(arch)));
}

bool p2p_trace_rule(const struct p2p_trace_machine *machine, const struct p2p_site *site,
		    const struct p2p_code *code, struct p2p_rule *ret)
{
	struct p2p_symbol function;
	struct p2p_trace trace; // too large to zero for nothing
	const bool has_symbol =
		site->image->function_at(site->image, p2p_site_inside(site), &function) &&
		function.size;

	trace.machine = machine;
	trace.image = site->image;
	trace.code = code;
	trace.function_end = has_symbol ? function.address + function.size : 0;
	begin(&trace, NULL);
	if (site->flags & P2P_SITE_INTERRUPTED)
		p2p_trace_fork(&trace, site->address);
	else
		return_from_call(&trace, site->address);

	const bool has_returned = follow_paths(&trace, ret);
	if (!machine->traces_from_start || (has_returned && !may_have_overrun(&trace, ret)))
		return has_returned;

	// A part that the compiler has split off is entered by a jump, with the frame already made.
	struct p2p_rule from_start = { 0 };
	if (has_symbol ? strstr(function.name, ".cold") ||
				 !trace_from(&trace, function.address, site, &from_start)
		       : !trace_from_likely_start(&trace, site, &from_start))
		return has_returned;
	*ret = from_start;
	return true;
}

bool p2p_trace_end(const struct p2p_trace_machine *machine, const struct p2p_code *code,
		   uint64_t start, uint64_t limit, uint64_t *ret)
{
	struct p2p_trace trace;	   // too large to zero for nothing
	uint64_t furthest = start; // that a branch leads to

	trace.machine = machine;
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
