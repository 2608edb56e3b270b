// What each A32 instruction does to the stack and the flow, for common/trace.h.
#include "arm/arm.h"
#include "arm/shared_steps.h"
#include "common/bits.h"

enum {
	ALWAYS = 0xe,
	UNCONDITIONAL_SPACE = 0xf,
	OP_SUB = 2,
	OP_ADD = 4,
	OP_MOV = 13,
};

static const struct trace_step next = { TRACE_NEXT, 4, 0 };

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
	uint32_t value = bits(insn, 7, 0), rotation = 2 * bits(insn, 11, 8);

	return rotation ? value >> rotation | value << (32 - rotation) : value;
}

static struct trace_step process_data(struct trace *trace, uint32_t insn)
{
	unsigned op = bits(insn, 24, 21), to = bits(insn, 15, 12), from = bits(insn, 19, 16);
	bool is_immediate = bit(insn, 25);
	bool is_move = op == OP_MOV && !is_immediate && !bits(insn, 11, 4);

	// Comparisons, multiplications and narrow transfers share this space.
	if ((op & 0xc) == 8 || (!is_immediate && bit(insn, 7) && bit(insn, 4)))
		return next;
	if (to == ARM_PC)
		return is_move ? arm_jump_to_register(bits(insn, 3, 0), 4)
			       : trace_flow(TRACE_INDIRECT, 4, 0);
	if (is_move)
		trace_add(trace, to, bits(insn, 3, 0), 0);
	else if (is_immediate && (op == OP_ADD || op == OP_SUB))
		trace_add(trace, to, from, (op == OP_ADD ? 1 : -1) * (int64_t)a32_immediate(insn));
	else
		trace_forget(trace, to);
	return next;
}

static struct trace_step execute(struct trace *trace, uint32_t insn, uint64_t address)
{
	enum trace_indexing indexing = arm_indexing(bit(insn, 24), bit(insn, 21));
	int64_t sign = bit(insn, 23) ? 1 : -1;

	if ((insn & 0x0f000000) == 0x0a000000) // b
		return trace_flow(TRACE_JUMP, 4,
				  displace(address + 8, sign_extend(bits(insn, 23, 0), 24) * 4));
	if ((insn & 0x0ffffff0) == 0x012fff10) // bx
		return arm_jump_to_register(bits(insn, 3, 0), 4);
	if ((insn & 0x0ff000f0) == 0x07f000f0) // udf
		return trace_flow(TRACE_STOP, 4, 0);
	if ((insn & 0x0e000000) == 0x08000000) // ldm, stm
		return arm_transfer_multiple(trace, insn);
	if ((insn & 0x0e400000) == 0x04000000) // ldr, str (immediate)
		return arm_transfer_word(trace, insn, sign * bits(insn, 11, 0), indexing);
	if ((insn & 0x0e50f010) == 0x0610f000) // ldr pc (register)
		return trace_flow(TRACE_INDIRECT, 4, 0);
	if ((insn & 0x0e5000d0) == 0x004000d0) { // ldrd, strd (immediate)
		unsigned pair[] = { bits(insn, 15, 12), bits(insn, 15, 12) + 1 };

		trace_transfer_words(trace, !bit(insn, 5), pair, 2, bits(insn, 19, 16),
				     sign * (bits(insn, 11, 8) << 4 | bits(insn, 3, 0)), indexing);
		return next;
	}
	if (!bits(insn, 27, 26))
		return process_data(trace, insn);
	arm_transfer_floats(trace, insn);
	return next;
}

// A conditional instruction is taken to run. If it changes the flow, the other way is tried too.
struct trace_step a32_step(struct trace *trace, const struct code *code, uint64_t address)
{
	uint32_t insn = code_u32(code, address), condition = insn >> 28;
	bool is_call = a32_is_call(insn);
	bool may_jump = bits(insn, 27, 26) == 2 || bits(insn, 15, 12) == ARM_PC;

	if (condition < ALWAYS && may_jump)
		trace_fork(trace, address + 4);
	if (is_call)
		return trace_flow(TRACE_CALL, 4, 0);
	return condition == UNCONDITIONAL_SPACE ? next : execute(trace, insn, address);
}
