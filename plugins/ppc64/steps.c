// What each instruction does to the stack and the flow, for common/trace.h.
#include "common/bits.h"
#include "ppc64/ppc64.h"

enum opcode {
	OP_ILLEGAL = 0, // also starts the traceback table after a function
	OP_PREFIX = 1,
	OP_ADDI = 14,
	OP_ADDIS = 15,
	OP_BC = 16,
	OP_B = 18,
	OP_BRANCH_TO_REGISTER = 19,
	OP_EXTENDED = 31,
	OP_LD = 58,
	OP_STD = 62,
};

enum extended_opcode {
	XO_BCLR = 16,
	XO_STDUX = 181,
	XO_ADD = 266,
	XO_OR = 444,
	XO_BCCTR = 528,
};

static const uint32_t read_pc = 0x429f0005; // bcl 20,31,.+4
static const uint32_t trap = 0x7fe00008;

static bool is_branch_to_register(uint32_t insn)
{
	return insn >> 26 == OP_BRANCH_TO_REGISTER &&
	       (bits(insn, 10, 1) == XO_BCLR || bits(insn, 10, 1) == XO_BCCTR);
}

bool ppc_is_call(uint32_t insn)
{
	return bit(insn, 0) && insn != read_pc &&
	       (insn >> 26 == OP_B || insn >> 26 == OP_BC || is_branch_to_register(insn));
}

static void move_extended(struct trace *trace, uint32_t insn)
{
	unsigned first = bits(insn, 25, 21), second = bits(insn, 20, 16), op = bits(insn, 10, 1);

	if ((insn & 0xfc1fffff) == 0x7c0802a6) // mflr
		trace_add(trace, first, PPC_LR, 0);
	else if ((insn & 0xfc1fffff) == 0x7c0803a6) // mtlr
		trace_add(trace, PPC_LR, first, 0);
	else if (op == XO_OR && first == bits(insn, 15, 11)) // mr
		trace_add(trace, second, first, 0);
	else if (op == XO_STDUX)
		trace_forget(trace, second);
	else if (op == XO_ADD)
		trace_forget(trace, first);
}

static void move_data(struct trace *trace, uint32_t insn)
{
	unsigned op = insn >> 26, reg = bits(insn, 25, 21), base = bits(insn, 20, 16);
	int64_t immediate = sign_extend(insn, 16);

	if ((op == OP_ADDI || op == OP_ADDIS) && !base)
		trace_forget(trace, reg);
	else if (op == OP_ADDI || op == OP_ADDIS)
		trace_add(trace, reg, base, op == OP_ADDI ? immediate : immediate * 0x10000);
	else if ((op == OP_LD || op == OP_STD) && !bit(insn, 1))
		trace_transfer_words(trace, op == OP_LD, &reg, 1, base, sign_extend(insn & ~3U, 16),
				     bit(insn, 0) ? TRACE_PRE : TRACE_OFFSET);
	else if (op == OP_EXTENDED)
		move_extended(trace, insn);
}

struct trace_step ppc_step(struct trace *trace, const struct code *code, uint64_t address)
{
	uint32_t insn = code_u32(code, address), op = insn >> 26;
	bool is_conditional = (bits(insn, 25, 21) & 0x14) != 0x14;

	if (ppc_is_call(insn))
		return trace_flow(TRACE_CALL, 4, 0);
	if (op == OP_ILLEGAL || insn == trap)
		return trace_flow(TRACE_STOP, 4, 0);
	if (op == OP_PREFIX)
		return trace_flow(TRACE_NEXT, 8, 0);
	if (op == OP_B)
		return trace_flow(TRACE_JUMP, 4, displace(address, sign_extend(insn & ~3U, 26)));
	if (op == OP_BC && insn != read_pc)
		return trace_flow(is_conditional ? TRACE_BRANCH : TRACE_JUMP, 4,
				  displace(address, sign_extend(insn & ~3U, 16)));
	if (is_branch_to_register(insn)) {
		if (is_conditional)
			trace_fork(trace, address + 4);
		return trace_flow(bits(insn, 10, 1) == XO_BCLR ? TRACE_RETURN : TRACE_INDIRECT, 4,
				  PPC_LR);
	}
	if (insn == read_pc)
		trace_forget(trace, PPC_LR);
	else
		move_data(trace, insn);
	return trace_flow(TRACE_NEXT, 4, 0);
}
