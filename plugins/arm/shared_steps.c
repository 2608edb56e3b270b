#include "arm/shared_steps.h"

#include "arm/arm.h"
#include "common/bits.h"
#include "common/tables.h"

// Veneers jump through ip, or through the pc to change instruction set.
struct trace_step arm_jump_to_register(unsigned reg, unsigned size)
{
	bool leaves = reg == ARM_LR || reg == ARM_IP || reg == ARM_PC;

	return trace_flow(leaves ? TRACE_RETURN : TRACE_INDIRECT, size, ARM_LR);
}

static struct trace_step flow_after_transfer(bool loads_pc)
{
	return loads_pc ? trace_flow(TRACE_RETURN, 4, ARM_PC) : trace_flow(TRACE_NEXT, 4, 0);
}

struct trace_step arm_transfer_multiple(struct trace *trace, uint32_t insn)
{
	unsigned registers[16], count = 0, base = bits(insn, 19, 16);
	bool before = bit(insn, 24), upwards = bit(insn, 23), is_load = bit(insn, 20);

	for (unsigned reg = 0; reg < LENGTH(registers); reg++)
		if (bit(insn, reg))
			registers[count++] = reg;

	int64_t size = 4 * (int64_t)count;
	int64_t first = upwards ? (before ? 4 : 0) : (before ? 0 : 4) - size;
	trace_transfer_words(trace, is_load, registers, count, base, first, TRACE_OFFSET);
	if (bit(insn, 21))
		trace_add(trace, base, base, upwards ? size : -size);
	return flow_after_transfer(is_load && bit(insn, ARM_PC));
}

struct trace_step arm_transfer_word(struct trace *trace, uint32_t insn, int64_t offset,
				    enum trace_indexing indexing)
{
	unsigned reg = bits(insn, 15, 12), base = bits(insn, 19, 16);
	bool is_load = bit(insn, 20);

	if (is_load && reg == ARM_PC && base != ARM_SP)
		return arm_jump_to_register(base, 4);
	trace_forget(trace, ARM_PC); // literals are not on the stack
	trace_transfer_words(trace, is_load, &reg, 1, base, offset, indexing);
	return flow_after_transfer(is_load && reg == ARM_PC);
}

void arm_transfer_floats(struct trace *trace, uint32_t insn)
{
	int64_t size = 4 * (int64_t)bits(insn, 7, 0);

	if ((insn & 0x0e2f0e00) == 0x0c2d0a00) // vpush, vpop
		trace_add(trace, ARM_SP, ARM_SP, bit(insn, 23) ? size : -size);
}
