#include "shared_steps.h"

#include "arm.h"

// Veneers jump through ip, or through the pc to change instruction set.
struct p2p_trace_step arm_jump_to_register(unsigned reg, unsigned size)
{
	bool leaves = reg == ARM_LR || reg == ARM_IP || reg == ARM_PC;

	return p2p_trace_flow(leaves ? P2P_TRACE_RETURN : P2P_TRACE_INDIRECT, size, ARM_LR);
}

static struct p2p_trace_step flow_after_transfer(bool loads_pc)
{
	return loads_pc ? p2p_trace_flow(P2P_TRACE_RETURN, 4, ARM_PC)
			: p2p_trace_flow(P2P_TRACE_NEXT, 4, 0);
}

struct p2p_trace_step arm_transfer_multiple(struct p2p_trace *trace, uint32_t insn)
{
	unsigned registers[16], count = 0, base = p2p_bits(insn, 19, 16);
	bool before = p2p_bit(insn, 24), upwards = p2p_bit(insn, 23), is_load = p2p_bit(insn, 20);

	for (unsigned reg = 0; reg < P2P_LENGTH(registers); reg++)
		if (p2p_bit(insn, reg))
			registers[count++] = reg;

	int64_t size = 4 * (int64_t)count;
	int64_t first = upwards ? (before ? 4 : 0) : (before ? 0 : 4) - size;
	p2p_trace_transfer_words(trace, is_load, registers, count, base, first, P2P_TRACE_OFFSET);
	if (p2p_bit(insn, 21))
		p2p_trace_add(trace, base, base, upwards ? size : -size);
	return flow_after_transfer(is_load && p2p_bit(insn, ARM_PC));
}

struct p2p_trace_step arm_transfer_word(struct p2p_trace *trace, uint32_t insn, int64_t offset,
					enum p2p_trace_indexing indexing)
{
	unsigned reg = p2p_bits(insn, 15, 12), base = p2p_bits(insn, 19, 16);
	bool is_load = p2p_bit(insn, 20);

	if (is_load && reg == ARM_PC && base != ARM_SP)
		return arm_jump_to_register(base, 4);
	p2p_trace_forget(trace, ARM_PC); // literals are not on the stack
	p2p_trace_transfer_words(trace, is_load, &reg, 1, base, offset, indexing);
	return flow_after_transfer(is_load && reg == ARM_PC);
}

void arm_transfer_floats(struct p2p_trace *trace, uint32_t insn)
{
	int64_t size = 4 * (int64_t)p2p_bits(insn, 7, 0);

	if ((insn & 0x0e2f0e00) == 0x0c2d0a00) // vpush, vpop
		p2p_trace_add(trace, ARM_SP, ARM_SP, p2p_bit(insn, 23) ? size : -size);
}
