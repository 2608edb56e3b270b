#include "libdw_rule.h"

#include <dwarf.h>
#include <stdlib.h>

// False for an expression.
static bool read_register(Dwarf_Frame *frame, uint16_t dwarf, struct p2p_value *ret)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	*ret = (struct p2p_value){ P2P_IS, dwarf, 0 };
	if (dwarf_frame_register(frame, dwarf, room, &ops, &count))
		return false;
	if (!count) {
		ret->how = ops ? P2P_UNDEFINED : P2P_IS;
		return true;
	}
	if (count == 1 && ops[0].atom == DW_OP_regx) {
		ret->base = (uint16_t)ops[0].number;
		return true;
	}
	if (ops != room || ops[0].atom != DW_OP_call_frame_cfa)
		return false;
	ret->how = ops[count - 1].atom == DW_OP_stack_value ? P2P_IS : P2P_AT;
	ret->base = P2P_CFA;
	if (count > 1 && ops[1].atom == DW_OP_plus_uconst)
		ret->offset = (int32_t)ops[1].number;
	return true;
}

static bool read_frame(Dwarf_Frame *frame, const struct p2p_arch *arch, struct p2p_rule *ret)
{
	int column = dwarf_frame_info(frame, NULL, NULL, NULL);
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || count != 1 || ops[0].atom != DW_OP_bregx)
		return false;
	ret->cfa = (struct p2p_value){ P2P_IS, (uint16_t)ops[0].number, (int32_t)ops[0].number2 };
	for (size_t i = 0; i < arch->register_count; i++) {
		struct p2p_saved *saved = &ret->saved[ret->saved_count++];

		saved->dwarf = arch->registers[i].dwarf;
		if (!read_register(frame, saved->dwarf, &saved->value))
			return false;
	}
	if (!read_register(frame, (uint16_t)column, &ret->return_address))
		return false;

	// Code may link through a scratch register, which libdw takes for undefined by default.
	if (ret->return_address.how == P2P_UNDEFINED && arch->dwarf_ra != P2P_NONE &&
	    column != arch->dwarf_ra)
		ret->return_address.how = P2P_IS;
	return true;
}

enum answer libdw_rule(Dwarf_CFI *cfi, const struct p2p_arch *arch, uint64_t address,
		       struct p2p_rule *ret)
{
	Dwarf_Frame *frame;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return ANSWER_NONE;

	bool is_rule = read_frame(frame, arch, ret);
	free(frame);
	return is_rule ? ANSWER_RULE : ANSWER_EXPRESSION;
}
