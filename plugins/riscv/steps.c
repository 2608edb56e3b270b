// What each RV64GC instruction does to the stack and the flow, for the kit's trace.h.
#include "riscv.h"

enum opcode {
	OP_LOAD = 0x03,
	OP_IMMEDIATE = 0x13,
	OP_AUIPC = 0x17,
	OP_IMMEDIATE_32 = 0x1b,
	OP_STORE = 0x23,
	OP_REGISTER = 0x33,
	OP_LUI = 0x37,
	OP_BRANCH = 0x63,
	OP_JALR = 0x67,
	OP_JAL = 0x6f,
	OP_SYSTEM = 0x73,
};

// A compressed instruction's quadrant and function, in octal.
enum compressed_opcode {
	C_ADDI4SPN = 000,
	C_LD = 003,
	C_ADDI = 010,
	C_ADDIW = 011,
	C_LI = 012,
	C_LUI = 013, // or c.addi16sp
	C_J = 015,
	C_BEQZ = 016,
	C_BNEZ = 017,
	C_LDSP = 023,
	C_REGISTER = 024, // c.jr, c.mv, c.ebreak, c.jalr, c.add
	C_SDSP = 027,
};

unsigned riscv_size_at(const struct p2p_code *code, uint64_t address)
{
	if (!p2p_code_left(code, address))
		return 0;
	return p2p_bits(p2p_code_u16(code, address), 1, 0) == 3 ? 4 : 2;
}

// A call is a jump that links. The same opcodes with x0 for the link are plain jumps.
bool riscv_is_call(const struct p2p_code *code, uint64_t address, unsigned size)
{
	uint32_t insn = (uint32_t)p2p_code_number(code, address, size),
		 link = p2p_bits(insn, 11, 7);

	if (size == 2)
		return (insn & 0xf07f) == 0x9002 && link; // c.jalr
	return (link == RISCV_RA || link == RISCV_T0) &&
	       ((insn & 0x7f) == OP_JAL || (insn & 0x707f) == OP_JALR);
}

// Moves bits `high` to `low` of an instruction to bit `to` of an immediate.
static uint32_t field(uint32_t insn, unsigned high, unsigned low, unsigned to)
{
	return p2p_bits(insn, high, low) << to;
}

static void add(struct p2p_trace *trace, unsigned to, unsigned from, int64_t amount)
{
	if (from == RISCV_ZERO)
		p2p_trace_constant(trace, to, amount);
	else
		p2p_trace_add(trace, to, from, amount);
}

static struct p2p_trace_step jump_to_register(unsigned reg, unsigned size)
{
	return p2p_trace_flow(reg == RISCV_RA || reg == RISCV_T1 ? P2P_TRACE_RETURN
								 : P2P_TRACE_INDIRECT,
			      size, RISCV_RA);
}

static struct p2p_trace_step step_compressed(struct p2p_trace *trace, uint32_t insn,
					     uint64_t address)
{
	unsigned to = p2p_bits(insn, 11, 7), from = p2p_bits(insn, 6, 2);
	int64_t small = p2p_sign_extend(field(insn, 12, 12, 5) | from, 6);
	uint32_t offset;

	switch (p2p_bits(insn, 1, 0) << 3 | p2p_bits(insn, 15, 13)) {
	case C_ADDI4SPN:
		if (!insn)
			return p2p_trace_flow(P2P_TRACE_STOP, 2, 0);
		p2p_trace_add(trace, 8 + p2p_bits(insn, 4, 2), RISCV_SP,
			      field(insn, 12, 11, 4) | field(insn, 10, 7, 6) |
				      field(insn, 6, 6, 2) | field(insn, 5, 5, 3));
		break;
	case C_LD:
		p2p_trace_load(trace, 8 + p2p_bits(insn, 4, 2), 8 + p2p_bits(insn, 9, 7),
			       field(insn, 12, 10, 3) | field(insn, 6, 5, 6));
		break;
	case C_ADDI:
	case C_ADDIW:
		add(trace, to, to, small);
		break;
	case C_LI:
		p2p_trace_constant(trace, to, small);
		break;
	case C_LUI:
		offset = field(insn, 12, 12, 9) | field(insn, 6, 6, 4) | field(insn, 5, 5, 6) |
			 field(insn, 4, 3, 7) | field(insn, 2, 2, 5);
		if (to == RISCV_SP)
			p2p_trace_add(trace, to, to, p2p_sign_extend(offset, 10));
		else
			p2p_trace_constant(trace, to, small * 4096);
		break;
	case C_J:
		offset = field(insn, 12, 12, 11) | field(insn, 11, 11, 4) | field(insn, 10, 9, 8) |
			 field(insn, 8, 8, 10) | field(insn, 7, 7, 6) | field(insn, 6, 6, 7) |
			 field(insn, 5, 3, 1) | field(insn, 2, 2, 5);
		return p2p_trace_flow(P2P_TRACE_JUMP, 2,
				      p2p_displace(address, p2p_sign_extend(offset, 12)));
	case C_BEQZ:
	case C_BNEZ:
		offset = field(insn, 12, 12, 8) | field(insn, 11, 10, 3) | field(insn, 6, 5, 6) |
			 field(insn, 4, 3, 1) | field(insn, 2, 2, 5);
		return p2p_trace_flow(P2P_TRACE_BRANCH, 2,
				      p2p_displace(address, p2p_sign_extend(offset, 9)));
	case C_LDSP:
		p2p_trace_load(trace, to, RISCV_SP,
			       field(insn, 12, 12, 5) | field(insn, 6, 5, 3) |
				       field(insn, 4, 2, 6));
		break;
	case C_SDSP:
		p2p_trace_store(trace, from, RISCV_SP,
				field(insn, 12, 10, 3) | field(insn, 9, 7, 6));
		break;
	case C_REGISTER:
		if (!from)
			return p2p_bit(insn, 12) ? p2p_trace_flow(P2P_TRACE_STOP, 2, 0)
						 : jump_to_register(to, 2);
		if (p2p_bit(insn, 12))
			p2p_trace_add_register(trace, to, to, 1, from);
		else
			p2p_trace_add(trace, to, from, 0);
		break;
	default:
		break;
	}
	return p2p_trace_flow(P2P_TRACE_NEXT, 2, 0);
}

static void move_data(struct p2p_trace *trace, uint32_t insn)
{
	unsigned op = p2p_bits(insn, 6, 0), function = p2p_bits(insn, 14, 12);
	unsigned to = p2p_bits(insn, 11, 7), from = p2p_bits(insn, 19, 15),
		 other = p2p_bits(insn, 24, 20);
	int64_t immediate = p2p_sign_extend(insn >> 20, 12);

	if ((op == OP_IMMEDIATE || op == OP_IMMEDIATE_32) && function == 0) // addi, addiw
		add(trace, to, from, immediate);
	else if (op == OP_LUI)
		p2p_trace_constant(trace, to, p2p_sign_extend(insn & 0xfffff000, 32));
	else if ((insn & 0xbe00707f) == OP_REGISTER) // add, sub
		p2p_trace_add_register(trace, to, from, p2p_bit(insn, 30) ? -1 : 1, other);
	else if (op == OP_LOAD && function == 3) // ld
		p2p_trace_load(trace, to, from, immediate);
	else if (op == OP_STORE && function == 3) // sd
		p2p_trace_store(trace, other, from,
				p2p_sign_extend(field(insn, 31, 25, 5) | to, 12));
	else if (op == OP_IMMEDIATE || op == OP_REGISTER || op == OP_AUIPC || op == OP_LOAD)
		p2p_trace_forget(trace, to);
}

struct p2p_trace_step riscv_step(struct p2p_trace *trace, const struct p2p_code *code,
				 uint64_t address)
{
	unsigned size = riscv_size_at(code, address);
	uint32_t insn = (uint32_t)p2p_code_number(code, address, size),
		 link = p2p_bits(insn, 11, 7);
	uint32_t offset;

	if (riscv_is_call(code, address, size)) // millicode changes the frame
		return p2p_trace_flow(
			size == 4 && link == RISCV_T0 ? P2P_TRACE_STOP : P2P_TRACE_CALL, size, 0);
	if (size == 2)
		return step_compressed(trace, insn, address);

	switch (p2p_bits(insn, 6, 0)) {
	case OP_JAL:
		offset = field(insn, 31, 31, 20) | field(insn, 30, 21, 1) |
			 field(insn, 20, 20, 11) | field(insn, 19, 12, 12);
		return p2p_trace_flow(P2P_TRACE_JUMP, 4,
				      p2p_displace(address, p2p_sign_extend(offset, 21)));
	case OP_BRANCH:
		offset = field(insn, 31, 31, 12) | field(insn, 30, 25, 5) | field(insn, 11, 8, 1) |
			 field(insn, 7, 7, 11);
		return p2p_trace_flow(P2P_TRACE_BRANCH, 4,
				      p2p_displace(address, p2p_sign_extend(offset, 13)));
	case OP_JALR:
		return jump_to_register(link == RISCV_T1 ? link : p2p_bits(insn, 19, 15), 4);
	case OP_SYSTEM:
		return p2p_trace_flow(insn == 0x00100073 ? P2P_TRACE_STOP : P2P_TRACE_NEXT, 4,
				      0); // ebreak
	default:
		move_data(trace, insn);
		return p2p_trace_flow(insn ? P2P_TRACE_NEXT : P2P_TRACE_STOP, 4, 0);
	}
}
