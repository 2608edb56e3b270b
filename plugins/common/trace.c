#include "common/trace.h"

#include "common/rule.h"

enum {
	MAX_STEPS = 4096,	// instructions over all paths; then the trace ends with no rule
	MAX_PATHS = 256,	// started in one trace; later branches are not followed
	MAX_WAITING_PATHS = 32, // a branch met while this many wait is not followed
	MAX_SLOTS = 32,		// stack words that a path remembers storing
	MAX_OFFSET = 1 << 28,	// keeps sums within int32_t; a value past it becomes unknown
};

enum {
	CONSTANT = P2P_NONE // as a value's base
};

// A register's value is in terms of those at the site: P2P_IS for a sum, P2P_AT for a word that was
// on the stack by then, and P2P_UNDEFINED for anything else.
struct path {
	uint64_t address;
	unsigned calls;
	struct p2p_value registers[TRACE_REGISTERS];
	unsigned slot_count;
	struct {
		struct p2p_value place, content;
	} slots[MAX_SLOTS]; // what the path has stored on the stack
};

struct trace {
	const struct trace_machine *machine;
	const struct code *code;
	uint64_t function_end; // 0 if unknown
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
	for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
		if (reg != machine->arch->dwarf_sp && !is_preserved(machine, reg))
			trace_forget(trace, reg);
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

	ret->flags = P2P_RULE_GUESS;
	ret->cfa = cfa;
	ret->return_address = return_address;
	for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
		if (is_preserved(trace->machine, reg) &&
		    !value_equals(registers[reg], value_is(reg, 0)))
			rule_save(ret, reg, relative_to(cfa, registers[reg]));
	return true;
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

static bool follow_path(struct trace *trace, struct p2p_rule *ret)
{
	uint64_t address = trace->path.address;

	while (trace->steps++ < MAX_STEPS && code_left(trace->code, address)) {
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
			return_from_call(trace, address);
			return false;
		case TRACE_RETURN:
			return make_rule(trace, (unsigned)step.target, ret);
		case TRACE_INDIRECT:
			return make_tail_call_rule(trace, ret);
		case TRACE_STOP:
			return false;
		}
	}
	return false;
}

bool trace_rule(const struct trace_machine *machine, const struct p2p_site *site,
		const struct code *code, struct p2p_rule *ret)
{
	struct p2p_symbol function;
	struct trace trace; // too large to zero for nothing

	trace.machine = machine;
	trace.code = code;
	trace.function_end = 0;
	trace.steps = trace.waiting_count = trace.start_count = 0;
	trace.path = (struct path){ 0 };
	for (unsigned reg = 0; reg < TRACE_REGISTERS; reg++)
		trace.path.registers[reg] = value_is(reg, 0);
	if (site->image->function_at(site->image, site_inside(site), &function) && function.size)
		trace.function_end = function.address + function.size;

	if (site->flags & P2P_SITE_INTERRUPTED)
		trace_fork(&trace, site->address);
	else
		return_from_call(&trace, site->address);
	while (trace.waiting_count && trace.steps < MAX_STEPS) {
		resume(&trace);
		if (follow_path(&trace, ret))
			return true;
	}
	return false;
}
