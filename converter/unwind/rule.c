#include "unwind/rule.h"

uint8_t arch_slot(const struct p2p_arch *arch, uint64_t dwarf)
{
	for (uint8_t slot = 0; slot < arch->register_count; slot++) {
		if (arch->registers[slot].dwarf == dwarf)
			return slot;
	}
	return SLOT_NONE;
}

static bool place_from_plugin(const struct p2p_arch *arch, struct p2p_value value,
			      struct place *ret)
{
	*ret = (struct place){ .kind = PLACE_UNDEFINED };
	if (value.how == P2P_UNDEFINED)
		return true;
	ret->kind = value.how == P2P_IS ? PLACE_IS : PLACE_AT;
	ret->base = value.base == P2P_CFA ? SLOT_CFA : arch_slot(arch, value.base);
	ret->offset = value.offset;
	return (value.how == P2P_IS || value.how == P2P_AT) && ret->base != SLOT_NONE;
}

bool rule_from_plugin(const struct p2p_arch *arch, const struct p2p_rule *stated, struct rule *ret)
{
	if (stated->flags & P2P_RULE_LOST) {
		ret->flags = ret->saved_count = 0;
		ret->cfa = (struct place){ .kind = PLACE_UNDEFINED };
		ret->return_address = (struct place){ .kind = PLACE_AT, .base = SLOT_CFA };
		return true;
	}
	ret->flags = stated->flags & (P2P_RULE_SIGNAL | P2P_RULE_GUESS);
	ret->saved_count = stated->saved_count;
	if (stated->saved_count > P2P_MAX_REGISTERS ||
	    !place_from_plugin(arch, stated->cfa, &ret->cfa) ||
	    !place_from_plugin(arch, stated->return_address, &ret->return_address) ||
	    ret->cfa.base == SLOT_CFA)
		return false;

	for (uint32_t i = 0; i < stated->saved_count; i++) {
		if (!place_from_plugin(arch, stated->saved[i].value, &ret->saved[i]))
			return false;
		ret->saved[i].target = arch_slot(arch, stated->saved[i].dwarf);
		if (ret->saved[i].target == SLOT_NONE)
			return false;
	}
	return ret->cfa.kind != PLACE_UNDEFINED || ret->return_address.kind == PLACE_UNDEFINED;
}

static bool place_for_plugin(const struct p2p_arch *arch, struct place place, struct p2p_value *ret)
{
	*ret = (struct p2p_value){ .how = P2P_UNDEFINED };
	if (place.kind != PLACE_IS && place.kind != PLACE_AT)
		return place.kind == PLACE_UNDEFINED;
	ret->how = place.kind == PLACE_IS ? P2P_IS : P2P_AT;
	ret->base = place.base == SLOT_CFA ? P2P_CFA : arch->registers[place.base].dwarf;
	ret->offset = place.offset;
	return true;
}

bool rule_for_plugin(const struct p2p_arch *arch, const struct rule *rule, struct p2p_rule *ret)
{
	bool is_whole = place_for_plugin(arch, rule->cfa, &ret->cfa);

	is_whole &= place_for_plugin(arch, rule->return_address, &ret->return_address);
	ret->flags = rule->flags;
	ret->saved_count = rule->saved_count;
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		ret->saved[i].dwarf = arch->registers[rule->saved[i].target].dwarf;
		is_whole &= place_for_plugin(arch, rule->saved[i], &ret->saved[i].value);
	}
	return is_whole;
}

static bool is_near_cfa(struct place place, int16_t *offset)
{
	*offset = (int16_t)place.offset;
	return place.kind == PLACE_AT && place.base == SLOT_CFA && *offset == place.offset;
}

struct short_rule rule_shorten(const struct p2p_arch *arch, const struct rule *rule)
{
	const uint8_t sp = arch_slot(arch, arch->dwarf_sp), fp = arch_slot(arch, arch->dwarf_fp);
	const struct place ra = rule->return_address;
	const struct short_rule too_long = { 0 };
	struct short_rule brief = { .cfa_offset = rule->cfa.offset, .flags = SHORT_VALID };

	if (ra.kind == PLACE_UNDEFINED)
		return (struct short_rule){ .flags = SHORT_VALID | SHORT_OUTERMOST };
	if ((rule->flags & P2P_RULE_SIGNAL) || rule->cfa.kind != PLACE_IS ||
	    (rule->cfa.base != sp && rule->cfa.base != fp))
		return too_long;
	if (rule->flags & P2P_RULE_GUESS)
		brief.flags |= SHORT_GUESS;
	if (rule->cfa.base != sp)
		brief.flags |= SHORT_CFA_FROM_FP;
	if (ra.kind == PLACE_IS && ra.base == arch_slot(arch, arch->dwarf_ra) && !ra.offset)
		brief.flags |= SHORT_RA_IN_LINK;
	else if (!is_near_cfa(ra, &brief.ra_offset))
		return too_long;

	for (uint32_t i = 0; i < rule->saved_count; i++) {
		struct place saved = rule->saved[i];
		if (saved.target == sp ||
		    (saved.target == fp && !is_near_cfa(saved, &brief.fp_offset)))
			return too_long;
		if (saved.target == fp)
			brief.flags |= SHORT_FP_SAVED;
	}
	return brief;
}
