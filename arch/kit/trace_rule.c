// Turns what a path knows at its end into a rule.
#include "trace_path.h"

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
	ret->flags = P2P_RULE_GUESS;
	ret->cfa = cfa;
	ret->return_address = return_address;
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		if (is_preserved(trace->machine, reg) &&
		    !p2p_value_equals(get_register(trace, reg), p2p_value_is(reg, 0)))
			p2p_rule_save(ret, reg, relative_to(cfa, get_register(trace, reg)));
	return true;
}

// A function that realigns its stack keeps the CFA in its frame.
bool p2p_trace_rule_by_cfa(const struct p2p_trace *trace, unsigned reg, struct p2p_rule *ret)
{
	const struct p2p_value cfa = get_register(trace, reg);

	return is_known(cfa) &&
	       finish_rule(trace, cfa, p2p_value_at(P2P_CFA, -p2p_slot_size(trace->machine->arch)),
			   ret);
}

// Some prologues set the frame pointer before they save the link register. A path from between the
// two stores that through one base and reloads it through the other, from a slot that is yet stale.
static bool may_read_stale_link(const struct p2p_trace *trace, unsigned link)
{
	const struct path *path = &trace->path;
	const struct p2p_value loaded = get_register(trace, link);

	for (unsigned i = 0; loaded.how == P2P_AT && i < path->slot_count; i++)
		if (p2p_value_equals(path->slots[i].content, p2p_value_is(link, 0)) &&
		    path->slots[i].place.base != loaded.base)
			return true;
	return false;
}

// The rule is a guess, since the path may have run through data or past a call that never returns.
bool p2p_trace_rule_at_return(struct p2p_trace *trace, unsigned link, struct p2p_rule *ret)
{
	const struct p2p_arch *arch = trace->machine->arch;
	struct p2p_value sp = get_register(trace, arch->dwarf_sp);
	struct p2p_value cfa = sum(sp, -arch->sp_from_cfa);

	if (trace->path.is_on_other_stack && !trace->path.calls && link == arch->dwarf_ra) {
		trace->switches_stacks = true;
		trace->loads_link =
			!p2p_value_equals(get_register(trace, link), p2p_value_is(link, 0));
	}

	if (cfa.how != P2P_IS || !is_known(cfa) || (sp.base == arch->dwarf_sp && sp.offset < 0) ||
	    may_read_stale_link(trace, link))
		return false;

	// A word that is not in this frame, or in the caller's save area, is some function pointer.
	struct p2p_value return_address = relative_to(cfa, get_register(trace, link));
	if (return_address.how == P2P_AT ? return_address.base != P2P_CFA
					 : !is_known(return_address) || return_address.offset)
		return false;
	return finish_rule(trace, cfa, return_address, ret);
}

// Where the value that `reg` had at the function's start was saved, if it was. A slot below the
// stack pointer has been popped, or else is not in a dump.
static bool find_saved(const struct p2p_trace *trace, unsigned reg, struct p2p_value *ret)
{
	const struct path *path = &trace->path;
	const struct p2p_value sp = get_register(trace, trace->machine->arch->dwarf_sp);

	for (unsigned i = 0; i < path->slot_count; i++) {
		*ret = path->slots[i].place;
		if (p2p_value_equals(path->slots[i].content, p2p_value_is(reg, 0)) &&
		    (ret->base != sp.base || sp.how != P2P_IS || ret->offset >= sp.offset))
			return true;
	}
	return false;
}

// Restates an address in terms of the stack pointer at the site or, after alloca() or an alignment,
// of the frame pointer.
static struct p2p_value from_site(const struct p2p_trace *trace, struct p2p_value address)
{
	const unsigned bases[] = { trace->machine->arch->dwarf_sp, trace->machine->arch->dwarf_fp };

	for (size_t i = 0; i < 2 && bases[i] < P2P_TRACE_REGISTERS; i++) {
		const struct p2p_value base = get_register(trace, bases[i]);

		if (base.how == P2P_IS && base.base == address.base)
			return p2p_value_is(bases[i], address.offset - base.offset);
	}
	return unknown;
}

static struct p2p_value word_at(struct p2p_value address)
{
	return address.how == P2P_IS ? p2p_value_at(address.base, address.offset) : unknown;
}

// Where calls push, a prologue that aligns the stack first keeps the CFA in a register, and then
// in its frame.
static struct p2p_value find_kept_cfa(const struct p2p_trace *trace, struct p2p_value cfa)
{
	const struct path *path = &trace->path;

	for (unsigned i = 0; i < path->slot_count; i++)
		if (p2p_value_equals(path->slots[i].content, cfa))
			return word_at(from_site(trace, path->slots[i].place));
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++)
		if (p2p_value_equals(get_register(trace, reg), cfa))
			return p2p_value_is(reg, 0);
	return unknown;
}

// Where the value that `reg` had at the function's start is now. `cfa` is in terms of that start.
static struct p2p_value find_original(const struct p2p_trace *trace, unsigned reg,
				      struct p2p_value cfa)
{
	struct p2p_value place;

	if (find_saved(trace, reg, &place))
		return place.base == cfa.base ? p2p_value_at(P2P_CFA, place.offset - cfa.offset)
					      : word_at(from_site(trace, place));
	// A function that never returns need not keep it.
	return p2p_value_equals(get_register(trace, reg), p2p_value_is(reg, 0))
		       ? p2p_value_is(reg, 0)
		       : unknown;
}

// Here the registers are in terms of those at the function's start, so the rule is their inverse.
bool p2p_trace_rule_from_start(struct p2p_trace *trace, struct p2p_rule *ret)
{
	const struct p2p_arch *arch = trace->machine->arch;
	const bool pushes = arch->dwarf_ra == P2P_NONE;
	const struct p2p_value start_cfa = p2p_value_is(
		arch->dwarf_sp, (pushes ? p2p_slot_size(arch) : 0) - arch->sp_from_cfa);
	const struct p2p_value return_address =
		pushes ? p2p_value_at(P2P_CFA, -p2p_slot_size(arch))
		       : find_original(trace, arch->dwarf_ra, start_cfa);
	struct p2p_value cfa = from_site(trace, start_cfa);

	trace->has_reached_goal = true;
	if (is_known(cfa) && cfa.offset < start_cfa.offset)
		return false;
	if (!is_known(cfa) && pushes)
		cfa = find_kept_cfa(trace, start_cfa);
	if (!is_known(cfa) || !is_known(return_address) ||
	    (return_address.how == P2P_IS && !(trace->goal->flags & P2P_SITE_INTERRUPTED)))
		return false;

	ret->flags = P2P_RULE_GUESS;
	ret->cfa = cfa;
	ret->return_address = return_address;
	for (unsigned reg = 0; reg < P2P_TRACE_REGISTERS; reg++) {
		if (!is_preserved(trace->machine, reg))
			continue;

		const struct p2p_value original = find_original(trace, reg, start_cfa);
		if (!p2p_value_equals(original, p2p_value_is(reg, 0)))
			p2p_rule_save(ret, reg, original);
	}
	return true;
}
