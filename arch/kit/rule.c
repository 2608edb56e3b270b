#include <perf2pprof/kit/rule.h>

void p2p_rule_save(struct p2p_rule *rule, unsigned dwarf, struct p2p_value value)
{
	if (rule->saved_count < P2P_MAX_REGISTERS)
		rule->saved[rule->saved_count++] = (struct p2p_saved){ (uint16_t)dwarf, value };
}

bool p2p_rule_for_stub(const struct p2p_arch *arch, int32_t pushed, struct p2p_rule *ret)
{
	if (arch->dwarf_ra == P2P_NONE) {
		pushed += p2p_slot_size(arch);
		ret->return_address = p2p_value_at(P2P_CFA, -p2p_slot_size(arch));
	} else {
		ret->return_address = p2p_value_is(arch->dwarf_ra, 0);
	}
	ret->cfa = p2p_value_is(arch->dwarf_sp, pushed - arch->sp_from_cfa);
	return true;
}

bool p2p_rule_for_frame_record(const struct p2p_arch *arch, unsigned fp, int32_t offset,
			       struct p2p_rule *ret)
{
	int32_t word = p2p_slot_size(arch);

	ret->flags = P2P_RULE_GUESS;
	ret->cfa = p2p_value_is(fp, offset + 2 * word);
	ret->return_address = p2p_value_at(P2P_CFA, -word);
	p2p_rule_save(ret, fp, p2p_value_at(P2P_CFA, -2 * word));
	return true;
}
