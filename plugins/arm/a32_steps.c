// What each A32 instruction does to the stack and the flow, for the kit's trace.h.
#include "arm.h"
#include "shared_steps.h"

enum {
	ALWAYS = 0xe,
	UNCONDITIONAL_SPACE = 0xf,
	OP_SUB = 2,
	OP_ADD = 4,
	OP_MOV = 13,
};

static const struct p2p_trace_step next = { P2P_TRACE_NEXT, 4, 0 };

bool a32_is_call(uint32_t insn)
{
	if (insn >> 28 == UNCONDITIONAL_SPACE)
		return (insn & 0x0e000000) == 0x0a000000; // blx label
	return (insn & 0x0f000000) == 0x0b000000 ||	  // bl
	       (insn & 0x0ffffff0) == 0x012fff30;	  // blx register
}

// A byte, rotated right by twice the four bits above it.
uint32_t a32_immediate(uint32_t insn)
{
	uint32_t value = p2p_bits(insn, 7, 0), rotation = 2 * p2p_bits(insn, 11, 8);

	return rotation ? value >> rotation | value << (32 - rotation) : value;
}

static struct p2p_trace_step process_data(struct p2p_trace *trace, uint32_t insn, uint64_t address)
{
	unsigned op = p2p_bits(insn, 24, 21), to = p2p_bits(insn, 15, 12),
		 from = p2p_bits(insn, 19, 16);
	bool is_immediate = p2p_bit(insn, 25);
	bool is_move = op == OP_MOV && !is_immediate && !p2p_bits(insn, 11, 4);

	// Comparisons, multiplications and narrow transfers share this space.
	if ((op & 0xc) == 8 || (!is_immediate && p2p_bit(insn, 7) && p2p_bit(insn, 4)))
		return next;
	if (to == ARM_PC && op == OP_ADD && from == ARM_PC) // into the code after the next word
		return p2p_trace_flow(P2P_TRACE_JUMP, 4, address + 8);
	if (to == ARM_PC)
		return is_move ? arm_jump_to_register(p2p_bits(insn, 3, 0), 4)
			       : p2p_trace_flow(P2P_TRACE_INDIRECT, 4, 0);
	if (is_move)
		p2p_trace_add(trace, to, p2p_bits(insn, 3, 0), 0);
	else if (is_immediate && (op == OP_ADD || op == OP_SUB))
		p2p_trace_add(trace, to, from,
			      (op == OP_ADD ? 1 : -1) * (int64_t)a32_immediate(insn));
	else
		p2p_trace_forget(trace, to);
	return next;
}

static struct p2p_trace_step execute(struct p2p_trace *trace, uint32_t insn, uint64_t address)
{
	enum p2p_trace_indexing indexing = arm_indexing(p2p_bit(insn, 24), p2p_bit(insn, 21));
	int64_t sign = p2p_bit(insn, 23) ? 1 : -1;

	if ((insn & 0x0f000000) == 0x0a000000) // b
		return p2p_trace_flow(
			P2P_TRACE_JUMP, 4,
			p2p_displace(address + 8, p2p_sign_extend(p2p_bits(insn, 23, 0), 24) * 4));
	if ((insn & 0x0ffffff0) == 0x012fff10) // bx
		return arm_jump_to_register(p2p_bits(insn, 3, 0), 4);
	if ((insn & 0x0ff000f0) == 0x07f000f0) // udf
		return p2p_trace_flow(P2P_TRACE_STOP, 4, 0);
	if ((insn & 0x0e000000) == 0x08000000) // ldm, stm
		return arm_transfer_multiple(trace, insn);
	if ((insn & 0x0e400000) == 0x04000000) // ldr, str (immediate)
		return arm_transfer_word(trace, insn, sign * p2p_bits(insn, 11, 0), indexing);
	if ((insn & 0x0e50f010) == 0x0610f000) // ldr pc (register)
		return p2p_trace_flow(P2P_TRACE_INDIRECT, 4, 0);
	if ((insn & 0x0e5000d0) == 0x004000d0) { // ldrd, strd (immediate)
		unsigned pair[] = { p2p_bits(insn, 15, 12), p2p_bits(insn, 15, 12) + 1 };

		p2p_trace_transfer_words(trace, !p2p_bit(insn, 5), pair, 2, p2p_bits(insn, 19, 16),
					 sign * (p2p_bits(insn, 11, 8) << 4 | p2p_bits(insn, 3, 0)),
					 indexing);
		return next;
	}
	if (!p2p_bits(insn, 27, 26))
		return process_data(trace, insn, address);
	arm_transfer_floats(trace, insn);
	return next;
}

// A conditional instruction is taken to run. If it changes the flow, the other way is tried too.
struct p2p_trace_step a32_step(struct p2p_trace *trace, const struct p2p_code *code,
			       uint64_t address)
{
	uint32_t insn = p2p_code_u32(code, address), condition = insn >> 28;
	bool is_call = a32_is_call(insn);
	bool may_jump = p2p_bits(insn, 27, 26) == 2 || p2p_bits(insn, 15, 12) == ARM_PC;

	// A pop and the branch after it go together if they share a condition.
	const uint32_t following = p2p_code_u32(code, address + 4);
	if (condition < ALWAYS && !may_jump && p2p_bits(insn, 19, 16) == ARM_SP &&
	    following >> 24 == (condition << 4 | 0xa)) {
		p2p_trace_fork(trace, address + 8);
		execute(trace, insn, address);
		return execute(trace, following, address + 4);
	}
	if (condition < ALWAYS && may_jump)
		p2p_trace_fork(trace, address + 4);
	if (is_call)
		return p2p_trace_flow(P2P_TRACE_CALL, 4, 0);
	return condition == UNCONDITIONAL_SPACE ? next : execute(trace, insn, address);
}
