// CFI need only be right at calls, for exceptions. Clang 14 describes an aarch64 prologue after its
// end, and on most machines no epilogue at all; assembly often has no directives past the first.
#include "trace_path.h"

static struct p2p_value place_of(const struct p2p_rule *rule, unsigned reg)
{
	for (uint32_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].dwarf == reg)
			return rule->saved[i].value;
	return p2p_value_is(reg, 0);
}

static bool is_kept(const struct p2p_rule *rule, unsigned reg)
{
	return p2p_value_equals(place_of(rule, reg), p2p_value_is(reg, 0));
}

// Where calls push, the core allows for a register that has been popped.
static bool is_out_of_reach(const struct p2p_arch *arch, const struct p2p_rule *rule,
			    struct p2p_value place)
{
	return place.how == P2P_UNDEFINED ||
	       (arch->dwarf_ra != P2P_NONE && place.how == P2P_AT && place.base == P2P_CFA &&
		rule->cfa.base == arch->dwarf_sp && (int64_t)rule->cfa.offset + place.offset < 0);
}

// A register that the code has lost, or has yet to load from outside the frame.
static bool has_lost_more(const struct p2p_rule *traced, const struct p2p_rule *cfi)
{
	for (uint32_t i = 0; i < traced->saved_count; i++) {
		const struct p2p_value place = traced->saved[i].value;

		if (place.how != P2P_IS && place.base != P2P_CFA &&
		    place.base != traced->cfa.base && is_kept(cfi, traced->saved[i].dwarf))
			return true;
	}
	return false;
}

// Two true rules may differ: a register can be both saved and intact.
static bool contradicts(const struct p2p_arch *arch, const struct p2p_rule *traced,
			const struct p2p_rule *cfi)
{
	if (traced->return_address.how == P2P_UNDEFINED)
		return false;
	// Start-up code may hold a routine that reads the pc. With a link register, its last jump
	// would pass for a return too.
	if (cfi->return_address.how == P2P_UNDEFINED)
		return arch->dwarf_ra == P2P_NONE;
	// Where an epilogue loads the stack pointer, the trace can only assume what it finds.
	if (traced->cfa.base == cfi->cfa.base && traced->return_address.base == P2P_CFA &&
	    cfi->return_address.base == P2P_CFA && traced->cfa.offset != cfi->cfa.offset &&
	    (int64_t)traced->cfa.offset + traced->return_address.offset ==
		    (int64_t)cfi->cfa.offset + cfi->return_address.offset)
		return false;
	// A frame pointer that will not be restored is the caller's already.
	if (traced->cfa.base == cfi->cfa.base
		    ? !p2p_value_equals(traced->cfa, cfi->cfa)
		    : cfi->cfa.base != arch->dwarf_sp && is_kept(traced, cfi->cfa.base))
		return true;
	return has_lost_more(traced, cfi);
}

// The frame pointer has been reloaded already, from a place that a dump no longer shows.
static bool keep_frame_pointer(const struct p2p_arch *arch, const struct p2p_rule *traced,
			       struct p2p_rule *rule)
{
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		if (rule->saved[i].dwarf == arch->dwarf_fp && is_kept(traced, arch->dwarf_fp) &&
		    is_out_of_reach(arch, rule, rule->saved[i].value)) {
			rule->saved[i] = rule->saved[--rule->saved_count];
			return true;
		}
	}
	return false;
}

static bool has_no_frame(const struct p2p_arch *arch, const struct p2p_rule *rule)
{
	struct p2p_rule stub = { 0 };

	p2p_rule_for_stub(arch, 0, &stub);
	return !rule->saved_count && p2p_value_equals(rule->cfa, stub.cfa) &&
	       p2p_value_equals(rule->return_address, stub.return_address);
}

bool p2p_trace_correct_cfi(const struct p2p_trace_machine *machine, const struct p2p_site *site,
			   const struct p2p_code *code, struct p2p_rule *rule)
{
	if (!(site->flags & P2P_SITE_INTERRUPTED))
		return false;

	struct p2p_rule traced = { 0 };
	if (p2p_trace_near_end(machine, site, code, &traced)) {
		if (!contradicts(machine->arch, &traced, rule))
			return keep_frame_pointer(machine->arch, &traced, rule);
	} else if (!has_no_frame(machine->arch, rule) ||
		   !p2p_trace_near_start(machine, site, code, site->known_start, &traced) ||
		   (p2p_value_equals(traced.cfa, rule->cfa) && !has_lost_more(&traced, rule))) {
		return false;
	}
	*rule = traced;
	rule->flags &= ~(uint32_t)P2P_RULE_GUESS;
	return true;
}
