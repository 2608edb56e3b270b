#include "common/trace.h"

#include <string.h>

#include "common/rule.h"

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
	struct p2p_value registers[TRACE_REGISTERS];
	unsigned slot_count;
	struct {
		struct p2p_value place, content;
	} slots[MAX_SLOTS]; // what the path has stored on the stack
};

struct trace {
	const struct trace_machine *machine;
	const struct p2p_image *image;
	const struct code *code;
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
	return value_is(value.base, value.offset + (int32_t)amount);
}

void trace_add(struct trace *trace, unsigned to, unsigned from, int64_t amount)
{
	trace->path.registers[to] = sum(trace->path.registers[from], amount);
}

void trace_constant(struct trace *trace, unsigned to, int64_t value)
{
	trace->path.registers[to] = sum(value_is(CONSTANT, 0), value);
}

void trace_add_register(struct trace *trace, unsigned to, unsigned from, int factor,
			unsigned amount)
{
	struct p2p_value value = trace->path.registers[amount];

	if (value.how == P2P_IS && value.base == CONSTANT)
		trace_add(trace, to, from, (int64_t)factor * value.offset);
	else
		trace_forget(trace, to);
}

void trace_forget(struct trace *trace, unsigned reg)
{
	trace->path.registers[reg] = unknown;
}

// The slot's index, or the count if there is none.
static unsigned find_slot(const struct path *path, struct p2p_value place)
{
	unsigned i = 0;

	while (i < path->slot_count && !value_equals(path->slots[i].place, place))
		i++;
	return i;
}

// A word that the path has stored itself, as in a prologue, is not yet in the sampled stack.
void trace_load(struct trace *trace, unsigned to, unsigned base, int64_t offset)
{
	struct path *path = &trace->path;
	struct p2p_value place = sum(path->registers[base], offset);
	unsigned slot = find_slot(path, place);

	if (place.how != P2P_IS || place.base == CONSTANT)
		path->registers[to] = unknown;
	else if (slot < path->slot_count)
		path->registers[to] = path->slots[slot].content;
	else
		path->registers[to] = value_at(place.base, place.offset);
}

void trace_store(struct trace *trace, unsigned from, unsigned base, int64_t offset)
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

void trace_transfer_words(struct trace *trace, bool is_load, const unsigned *registers,
			  unsigned count, unsigned base, int64_t offset,
			  enum trace_indexing indexing)
{
	int64_t first = indexing == TRACE_POST ? 0 : offset;
	int64_t word = trace->machine->arch->word_size;

	// The base may be among the registers that are loaded, so it comes last.
	for (unsigned i = 0; i < count; i++)
		if (registers[i] != base)
			trace_transfer(trace, is_load, registers[i], base, first + i * word);
	for (unsigned i = 0; i < count; i++)
		if (registers[i] == base)
			trace_transfer(trace, is_load, base, base, first + i * word);
	if (indexing != TRACE_OFFSET)
		trace_add(trace, base, base, offset);
}

// Each address starts at most one path, which is what ends loops.
void trace_fork(struct trace *trace, uint64_t address)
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
static void resume(struct trace *trace)
{
	unsigned best = 0;

	for (unsigned i = 1; i < trace->waiting_count; i++)
		if (trace->waiting[i].calls <= trace->waiting[best].calls)
			best = i;
	trace->path = trace->waiting[best];
	if (best != --trace->waiting_count)
		trace->waiting[best] = trace->waiting[trace->waiting_count];
}

static bool is_preserved(const struct trace_machine *machine, unsigned reg)
{
	return reg < 64 && (machine->preserved >> reg & 1);
}

// A call loses the link register. So a path that runs on past a call that never returns, into
// another function, finds no return address there.
static void return_from_call(struct trace *trace, uint64_t address)
{
	const struct trace_machine *machine = trace->machine;

	if (address == trace->function_end ||
	    (machine->is_dead_end && machine->is_dead_end(trace->code, address)))
		return;

	const int32_t popped =
		machine->callee_pops
			? machine->callee_pops(machine->arch, trace->image, trace->code, address)
			: 0;
	if (popped == TRACE_NEVER_RETURNS)
		return;
	for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
		if (reg != machine->arch->dwarf_sp && !is_preserved(machine, reg))
			trace_forget(trace, reg);

	const struct p2p_value sp = trace->path.registers[machine->arch->dwarf_sp];
	if (sp.how == P2P_IS && sp.base == machine->arch->dwarf_sp)
		trace->path.sp_at_call =
			sp.offset > trace->path.sp_at_call ? sp.offset : trace->path.sp_at_call;
	trace_add(trace, machine->arch->dwarf_sp, machine->arch->dwarf_sp, popped);
	trace->path.calls++;
	trace_fork(trace, address);
}

static bool is_known(struct p2p_value value)
{
	return value.how != P2P_UNDEFINED && value.base != CONSTANT;
}

static struct p2p_value relative_to(struct p2p_value cfa, struct p2p_value value)
{
	return is_known(value) ? value_from_cfa(cfa, value) : unknown;
}

static bool finish_rule(const struct trace *trace, struct p2p_value cfa,
			struct p2p_value return_address, struct p2p_rule *ret)
{
	const struct p2p_value *registers = trace->path.registers;

	ret->flags = P2P_RULE_GUESS;
	ret->cfa = cfa;
	ret->return_address = return_address;
	for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
		if (is_preserved(trace->machine, reg) &&
		    !value_equals(registers[reg], value_is(reg, 0)))
			rule_save(ret, reg, relative_to(cfa, registers[reg]));
	return true;
}

// A function that realigns its stack keeps the CFA in its frame.
static bool make_realigned_rule(const struct trace *trace, unsigned reg, struct p2p_rule *ret)
{
	const struct p2p_value cfa = trace->path.registers[reg];

	return is_known(cfa) &&
	       finish_rule(trace, cfa, value_at(P2P_CFA, -trace->machine->arch->word_size), ret);
}

// The rule is a guess, since the path may have run through data or past a call that never returns.
static bool make_rule(const struct trace *trace, unsigned link, struct p2p_rule *ret)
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
static bool make_tail_call_rule(const struct trace *trace, struct p2p_rule *ret)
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
static bool find_saved(const struct trace *trace, unsigned reg, int32_t cfa_from_start,
		       struct p2p_value *ret)
{
	const struct path *path = &trace->path;

	for (unsigned i = 0; i < path->slot_count; i++) {
		if (value_equals(path->slots[i].content, value_is(reg, 0)) &&
		    path->slots[i].place.base == trace->machine->arch->dwarf_sp) {
			*ret = value_at(P2P_CFA, path->slots[i].place.offset - cfa_from_start);
			return true;
		}
	}
	return false;
}

// Here the registers are in terms of those at the function's start, so the rule is their inverse.
static bool make_rule_from_start(const struct trace *trace, struct p2p_rule *ret)
{
	const struct p2p_arch *arch = trace->machine->arch;
	const struct p2p_value *registers = trace->path.registers;
	const bool pushes = arch->dwarf_ra == P2P_NONE;
	const int32_t cfa_from_start = (pushes ? arch->word_size : 0) - arch->sp_from_cfa;
	// After alloca() or an alignment, only the frame pointer tells where the frame is.
	const unsigned base =
		registers[arch->dwarf_sp].how == P2P_IS ? arch->dwarf_sp : arch->dwarf_fp;
	struct p2p_value return_address = value_at(P2P_CFA, -arch->word_size), saved;

	if (registers[base].how != P2P_IS || registers[base].base != arch->dwarf_sp ||
	    registers[base].offset > 0)
		return false;
	if (!pushes && !find_saved(trace, arch->dwarf_ra, cfa_from_start, &return_address)) {
		return_address = value_is(arch->dwarf_ra, 0);
		if (!(trace->goal->flags & P2P_SITE_INTERRUPTED) ||
		    !value_equals(registers[arch->dwarf_ra], return_address))
			return false;
	}

	ret->flags = P2P_RULE_GUESS;
	ret->cfa = value_is(base, cfa_from_start - registers[base].offset);
	ret->return_address = return_address;
	for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++) {
		if (!is_preserved(trace->machine, reg))
			continue;
		if (find_saved(trace, reg, cfa_from_start, &saved))
			rule_save(ret, reg, saved);
		else if (!value_equals(registers[reg], value_is(reg, 0)))
			rule_save(ret, reg,
				  unknown); // a function that never returns need not keep it
	}
	return true;
}

static bool is_goal(const struct trace *trace, uint64_t address, bool is_interrupted)
{
	return trace->goal && trace->goal->address == address &&
	       !!(trace->goal->flags & P2P_SITE_INTERRUPTED) == is_interrupted;
}

static bool follow_path(struct trace *trace, struct p2p_rule *ret)
{
	uint64_t address = trace->path.address;

	while (trace->steps++ < MAX_STEPS && code_left(trace->code, address)) {
		if (is_goal(trace, address, true))
			return make_rule_from_start(trace, ret);

		struct trace_step step = trace->machine->step(trace, trace->code, address);

		address += step.size;
		switch (step.flow) {
		case TRACE_NEXT:
			break;
		case TRACE_BRANCH:
			trace_fork(trace, step.target);
			break;
		case TRACE_JUMP:
			trace_fork(trace, step.target);
			return false;
		case TRACE_CALL:
			if (is_goal(trace, address, false))
				return make_rule_from_start(trace, ret);
			return_from_call(trace, address);
			return false;
		case TRACE_RETURN:
			return !trace->goal && make_rule(trace, (unsigned)step.target, ret);
		case TRACE_RETURN_BY_CFA:
			return !trace->goal &&
			       make_realigned_rule(trace, (unsigned)step.target, ret);
		case TRACE_INDIRECT:
			return !trace->goal && make_tail_call_rule(trace, ret);
		case TRACE_STOP:
			return false;
		}
	}
	return false;
}

static void begin(struct trace *trace, const struct p2p_site *goal)
{
	trace->goal = goal;
	trace->steps = trace->waiting_count = trace->start_count = 0;
	trace->path = (struct path){ .sp_at_call = -MAX_OFFSET };
	for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
		trace->path.registers[reg] = value_is(reg, 0);
}

static bool follow_paths(struct trace *trace, struct p2p_rule *ret)
{
	while (trace->waiting_count && trace->steps < MAX_STEPS) {
		resume(trace);
		if (follow_path(trace, ret))
			return true;
	}
	return false;
}

static bool trace_from(struct trace *trace, uint64_t start, const struct p2p_site *site,
		       struct p2p_rule *ret)
{
	begin(trace, site);
	trace_fork(trace, start);
	return follow_paths(trace, ret);
}

// The middle of a prologue can look like a start too, so the search goes on for a little way.
static bool trace_from_likely_start(struct trace *trace, const struct p2p_site *site,
				    struct p2p_rule *ret)
{
	const struct trace_machine *machine = trace->machine;
	uint64_t reach = machine->looks_like_start ? MAX_START_DISTANCE : 0;
	bool is_found = false;

	for (uint64_t back = 0, tries = 0; back < reach && tries < MAX_START_TRIES; back++) {
		const uint64_t start = site_inside(site) - back;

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
			    ret->cfa.offset % (2 * machine->arch->word_size) == 0);
}

// Where calls push, a path that runs past a call that never returns, and through the function after
// it, makes it seem that the call was made with no frame at all. Few really are.
static bool may_have_overrun(const struct trace *trace, const struct p2p_rule *rule)
{
	const struct p2p_arch *arch = trace->machine->arch;

	return arch->dwarf_ra == P2P_NONE &&
	       value_equals(rule->cfa,
			    value_is(arch->dwarf_sp, trace->path.sp_at_call + arch->word_size));
}

bool trace_rule(const struct trace_machine *machine, const struct p2p_site *site,
		const struct code *code, struct p2p_rule *ret)
{
	struct p2p_symbol function;
	struct trace trace; // too large to zero for nothing
	const bool has_symbol =
		site->image->function_at(site->image, site_inside(site), &function) &&
		function.size;

	trace.machine = machine;
	trace.image = site->image;
	trace.code = code;
	trace.function_end = has_symbol ? function.address + function.size : 0;
	begin(&trace, NULL);
	if (site->flags & P2P_SITE_INTERRUPTED)
		trace_fork(&trace, site->address);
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
