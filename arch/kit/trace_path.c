#include "trace_path.h"

static void set_register(struct p2p_trace *trace, unsigned reg, struct p2p_value value)
{
	if (reg < P2P_TRACE_REGISTERS)
		trace->path.registers[reg] = value;
}

void p2p_trace_add(struct p2p_trace *trace, unsigned to, unsigned from, int64_t amount)
{
	set_register(trace, to, sum(get_register(trace, from), amount));
	if (to != trace->machine->arch->dwarf_sp || from == to)
		return;

	const struct p2p_value sp = get_register(trace, to);
	trace->path.is_on_other_stack =
		sp.how != P2P_IS || (sp.base != to && !is_preserved(trace->machine, sp.base));
}

void p2p_trace_constant(struct p2p_trace *trace, unsigned to, int64_t value)
{
	set_register(trace, to, sum(p2p_value_is(CONSTANT, 0), value));
}

void p2p_trace_add_register(struct p2p_trace *trace, unsigned to, unsigned from, int factor,
			    unsigned amount)
{
	struct p2p_value value = get_register(trace, amount);

	if (value.how == P2P_IS && value.base == CONSTANT)
		p2p_trace_add(trace, to, from, (int64_t)factor * value.offset);
	else
		p2p_trace_forget(trace, to);
}

void p2p_trace_forget(struct p2p_trace *trace, unsigned reg)
{
	const struct p2p_arch *arch = trace->machine->arch;
	const bool realigns = trace->goal && reg == arch->dwarf_sp && !trace->path.has_realigned;

	set_register(trace, reg, realigns ? p2p_value_is(REALIGNED, 0) : unknown);
	trace->path.has_realigned |= realigns;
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
	struct p2p_value place = sum(get_register(trace, base), offset);
	unsigned slot = find_slot(path, place);
	const struct p2p_arch *arch = trace->machine->arch;

	if (to == arch->dwarf_sp)
		path->is_on_other_stack = base != arch->dwarf_sp && base != arch->dwarf_fp;
	if (place.how != P2P_IS || place.base == CONSTANT)
		set_register(trace, to, unknown);
	else if (slot < path->slot_count)
		set_register(trace, to, path->slots[slot].content);
	else
		set_register(trace, to, p2p_value_at(place.base, place.offset));
}

void p2p_trace_store(struct p2p_trace *trace, unsigned from, unsigned base, int64_t offset)
{
	struct path *path = &trace->path;
	struct p2p_value place = sum(get_register(trace, base), offset);
	unsigned slot = find_slot(path, place);

	// Any other base may have been changed by an instruction that was ignored.
	if (base != trace->machine->arch->dwarf_sp || place.how != P2P_IS || slot == MAX_SLOTS)
		return;
	if (slot == path->slot_count)
		path->slot_count++;
	path->slots[slot].place = place;
	path->slots[slot].content = get_register(trace, from);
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
