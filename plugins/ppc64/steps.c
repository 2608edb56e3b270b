// What each instruction does to the stack and the flow, for the kit's trace.h.
#include "ppc64.h"

enum opcode {
	OP_ILLEGAL = 0, // also starts the traceback table after a function
	OP_PREFIX = 1,
	OP_ADDI = 14,
	OP_ADDIS = 15,
	OP_BC = 16,
	OP_B = 18,
	OP_BRANCH_TO_REGISTER = 19,
	OP_ORI = 24,
	OP_ROTATE = 30,
	OP_EXTENDED = 31,
	OP_LD = 58,
	OP_STD = 62,
};

enum extended_opcode {
	XO_BCLR = 16,
	XO_STDUX = 181,
	XO_ADD = 266,
	XO_XOR = 316,
	XO_OR = 444,
	XO_BCCTR = 528,
};

static const uint32_t read_pc = 0x429f0005; // bcl 20,31,.+4
static const uint32_t trap = 0x7fe00008;

static bool is_branch_to_register(uint32_t insn)
{
	return insn >> 26 == OP_BRANCH_TO_REGISTER &&
	       (p2p_bits(insn, 10, 1) == XO_BCLR || p2p_bits(insn, 10, 1) == XO_BCCTR);
}

bool ppc_is_call(uint32_t insn)
{
	return p2p_bit(insn, 0) && insn != read_pc &&
	       (insn >> 26 == OP_B || insn >> 26 == OP_BC || is_branch_to_register(insn));
}

static void move_extended(struct p2p_trace *trace, uint32_t insn)
{
	unsigned first = p2p_bits(insn, 25, 21), second = p2p_bits(insn, 20, 16),
		 op = p2p_bits(insn, 10, 1);

	if ((insn & 0xfc1fffff) == 0x7c0802a6) // mflr
		p2p_trace_add(trace, first, PPC_LR, 0);
	else if ((insn & 0xfc1fffff) == 0x7c0803a6) // mtlr
		p2p_trace_add(trace, PPC_LR, first, 0);
	else if (op == XO_OR && first == p2p_bits(insn, 15, 11)) // mr
		p2p_trace_add(trace, second, first, 0);
	else if (op == XO_STDUX)
		p2p_trace_add_register(trace, second, second, 1, p2p_bits(insn, 15, 11));
	else if (op == XO_XOR)
		p2p_trace_forget(trace, second);
	else if (op == XO_ADD)
		p2p_trace_forget(trace, first);
}

static void move_data(struct p2p_trace *trace, uint32_t insn)
{
	unsigned op = insn >> 26, reg = p2p_bits(insn, 25, 21), base = p2p_bits(insn, 20, 16);
	int64_t immediate = p2p_sign_extend(insn, 16);

	if (op == OP_ADDIS)
		immediate *= 0x10000;
	if ((op == OP_ADDI || op == OP_ADDIS) && !base)
		p2p_trace_constant(trace, reg, immediate);
	else if (op == OP_ADDI || op == OP_ADDIS)
		p2p_trace_add(trace, reg, base, immediate);
	else if (op == OP_ORI && !reg && !base) // after lis, in the size of a large frame
		p2p_trace_add(trace, reg, reg, p2p_bits(insn, 15, 0));
	else if (op == OP_ROTATE) // as in aligning a frame
		p2p_trace_forget(trace, base);
	else if ((op == OP_LD || op == OP_STD) && !p2p_bit(insn, 1))
		p2p_trace_transfer_words(trace, op == OP_LD, &reg, 1, base,
					 p2p_sign_extend(insn & ~3U, 16),
					 p2p_bit(insn, 0) ? P2P_TRACE_PRE : P2P_TRACE_OFFSET);
	else if (op == OP_EXTENDED)
		move_extended(trace, insn);
}

struct p2p_trace_step ppc_step(struct p2p_trace *trace, const struct p2p_code *code,
			       uint64_t address)
{
	uint32_t insn = p2p_code_u32(code, address), op = insn >> 26;
	bool is_conditional = (p2p_bits(insn, 25, 21) & 0x14) != 0x14;

	if (ppc_is_call(insn))
		return p2p_trace_flow(P2P_TRACE_CALL, 4, 0);
	if (op == OP_ILLEGAL || insn == trap)
		return p2p_trace_flow(P2P_TRACE_STOP, 4, 0);
	if (op == OP_PREFIX)
		return p2p_trace_flow(P2P_TRACE_NEXT, 8, 0);
	if (op == OP_B)
		return p2p_trace_flow(P2P_TRACE_JUMP, 4,
				      p2p_displace(address, p2p_sign_extend(insn & ~3U, 26)));
	if (op == OP_BC && insn != read_pc)
		return p2p_trace_flow(is_conditional ? P2P_TRACE_BRANCH : P2P_TRACE_JUMP, 4,
				      p2p_displace(address, p2p_sign_extend(insn & ~3U, 16)));
	if (is_branch_to_register(insn)) {
		if (is_conditional)
			p2p_trace_fork(trace, address + 4);
		return p2p_trace_flow(p2p_bits(insn, 10, 1) == XO_BCLR ? P2P_TRACE_RETURN
								       : P2P_TRACE_INDIRECT,
				      4, PPC_LR);
	}
	if (insn == read_pc)
		p2p_trace_forget(trace, PPC_LR);
	else
		move_data(trace, insn);
	return p2p_trace_flow(P2P_TRACE_NEXT, 4, 0);
}
