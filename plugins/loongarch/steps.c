// What each LoongArch instruction does to the stack and the flow, for the kit's traces.
//
// Opcodes vary in width, and start at the top. The registers rd, rj and rk are at bits 0, 5 and 10.
#include "loongarch.h"

enum opcode_6 {
	OP_BEQZ = 0x10,
	OP_BCEQZ = 0x12,
	OP_JIRL = 0x13,
	OP_B = 0x14,
	OP_BL = 0x15,
	OP_BEQ = 0x16,
	OP_BGEU = 0x1b,
};

enum {
	OP7_LU12I_W = 0x0a,
	OP7_PCADDU18I = 0x0f,
	OP8_LDPTR_W = 0x24,
	OP8_LDPTR_D = 0x26,
	OP8_STPTR_D = 0x27,
	OP10_ADDI_W = 0x00a,
	OP10_ADDI_D = 0x00b,
	OP10_ORI = 0x00e,
	OP10_LD_B = 0x0a0,
	OP10_LD_D = 0x0a3,
	OP10_ST_D = 0x0a7,
	OP10_LD_BU = 0x0a8,
	OP10_LD_WU = 0x0aa,
	OP17_ADD_D = 0x21,
	OP17_SUB_D = 0x23,
	OP17_OR = 0x2a,
	OP17_BREAK = 0x54,
	OP17_SYSCALL = 0x56,
};

enum {
	MAX_BEFORE_PROLOGUE = 64 // bytes of padding, and of instructions that are moved ahead
};

bool loongarch_is_call(uint32_t insn)
{
	return insn >> 26 == OP_BL ||
	       (insn >> 26 == OP_JIRL && p2p_bits(insn, 4, 0) == LOONGARCH_RA);
}

bool loongarch_makes_frame(const struct p2p_code *code, uint64_t address)
{
	return address % 4 == 0 && (p2p_code_u32(code, address) & 0xffe003ff) == 0x02e00063;
}

bool loongarch_is_dead_end(const struct p2p_code *code, uint64_t address)
{
	for (uint64_t at = address; at - address < MAX_BEFORE_PROLOGUE; at += 4) {
		if (loongarch_makes_frame(code, at))
			return true;
		if (p2p_code_u32(code, at) >> 26 >= OP_BEQZ)
			break;
	}
	return false;
}

static void add(struct p2p_trace *trace, unsigned to, unsigned from, int64_t amount)
{
	if (from == LOONGARCH_ZERO)
		p2p_trace_constant(trace, to, amount);
	else
		p2p_trace_add(trace, to, from, amount);
}

// Arithmetic and loads on the integer registers. Those on floating-point ones lie in between.
static bool sets_rd(uint32_t insn)
{
	const unsigned op = insn >> 22;

	return op < 0x004 || (op >= 0x008 && op < 0x010) || (op >= 0x040 && op < 0x080) ||
	       insn >> 24 == OP8_LDPTR_W || (op >= OP10_LD_B && op < OP10_LD_D) ||
	       (op >= OP10_LD_BU && op <= OP10_LD_WU) || insn >> 20 == 0x380;
}

static void move_data(struct p2p_trace *trace, uint32_t insn)
{
	const unsigned rd = p2p_bits(insn, 4, 0), rj = p2p_bits(insn, 9, 5);
	const unsigned rk = p2p_bits(insn, 14, 10);
	const int64_t immediate = p2p_sign_extend(insn >> 10, 12);

	if (insn >> 22 == OP10_ADDI_D || insn >> 22 == OP10_ADDI_W)
		add(trace, rd, rj, immediate);
	else if (insn >> 22 == OP10_ORI) // where it matters, it completes a constant
		add(trace, rd, rj, p2p_bits(insn, 21, 10));
	else if (insn >> 25 == OP7_LU12I_W)
		p2p_trace_constant(trace, rd, p2p_sign_extend(insn >> 5, 20) * 4096);
	else if (insn >> 15 == OP17_OR && rk == LOONGARCH_ZERO) // move
		add(trace, rd, rj, 0);
	else if (insn >> 15 == OP17_ADD_D && (rk == LOONGARCH_SP || rk == LOONGARCH_FP))
		p2p_trace_add_register(trace, rd, rk, 1, rj);
	else if (insn >> 15 == OP17_ADD_D || insn >> 15 == OP17_SUB_D)
		p2p_trace_add_register(trace, rd, rj, insn >> 15 == OP17_ADD_D ? 1 : -1, rk);
	else if (insn >> 22 == OP10_LD_D || insn >> 22 == OP10_ST_D)
		p2p_trace_transfer(trace, insn >> 22 == OP10_LD_D, rd, rj, immediate);
	else if (insn >> 24 == OP8_LDPTR_D || insn >> 24 == OP8_STPTR_D)
		p2p_trace_transfer(trace, insn >> 24 == OP8_LDPTR_D, rd, rj,
				   p2p_sign_extend(insn >> 10, 14) * 4);
	else if (insn >> 15 == OP17_SYSCALL)
		p2p_trace_forget(trace, LOONGARCH_A0);
	else if (sets_rd(insn))
		p2p_trace_forget(trace, rd);
}

// An offset has its low 16 bits at bit 10, and any others at bit 0.
static uint64_t target_of(uint64_t address, uint32_t insn, unsigned width)
{
	return p2p_displace(address,
			    p2p_sign_extend(insn << 16 | p2p_bits(insn, 25, 10), width) * 4);
}

// A distant tail call is "pcaddu18i REGISTER; jr REGISTER", and a stub's jump links through t1.
static struct p2p_trace_step jump_to_register(const struct p2p_code *code, uint64_t address)
{
	const uint32_t insn = p2p_code_u32(code, address), before = p2p_code_u32(code, address - 4);
	const unsigned reg = p2p_bits(insn, 9, 5);
	const bool leaves = reg == LOONGARCH_RA || p2p_bits(insn, 4, 0) != LOONGARCH_ZERO ||
			    (before >> 25 == OP7_PCADDU18I && p2p_bits(before, 4, 0) == reg);

	return p2p_trace_flow(leaves ? P2P_TRACE_RETURN : P2P_TRACE_INDIRECT, 4, LOONGARCH_RA);
}

struct p2p_trace_step loongarch_step(struct p2p_trace *trace, const struct p2p_code *code,
				     uint64_t address)
{
	const uint32_t insn = p2p_code_u32(code, address);

	if (loongarch_is_call(insn))
		return p2p_trace_flow(P2P_TRACE_CALL, 4,
				      insn >> 26 == OP_BL ? target_of(address, insn, 26) : 0);
	switch (insn >> 26) {
	case OP_JIRL:
		return jump_to_register(code, address);
	case OP_B:
		return p2p_trace_flow(P2P_TRACE_JUMP, 4, target_of(address, insn, 26));
	case OP_BEQZ ... OP_BCEQZ:
		return p2p_trace_flow(P2P_TRACE_BRANCH, 4, target_of(address, insn, 21));
	case OP_BEQ ... OP_BGEU:
		return p2p_trace_flow(P2P_TRACE_BRANCH, 4, target_of(address, insn, 16));
	default:
		if (!insn || insn >> 15 == OP17_BREAK)
			return p2p_trace_flow(P2P_TRACE_STOP, 4, 0);
		move_data(trace, insn);
		return p2p_trace_flow(P2P_TRACE_NEXT, 4, 0);
	}
}
