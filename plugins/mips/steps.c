// What each MIPS instruction does to the stack and the flow, for the kit's traces.
#include "mips.h"

enum {
	OP_ORI = 0x0d,
	OP_LUI = 0x0f,
	CONSTANT_SIZE = 64, // bytes from the making of a constant to its use
	DISPATCH_SIZE = 64, // bytes from the test of a switch's bounds to its jump
};

static void add(struct p2p_trace *trace, unsigned to, unsigned from, int64_t amount)
{
	if (from == MIPS_ZERO)
		p2p_trace_constant(trace, to, amount);
	else
		p2p_trace_add(trace, to, from, amount);
}

// sub, subu, dsub or dsubu
static bool is_subtraction(uint32_t insn)
{
	return (insn & 0xfc0007fe) == 0x22 || (insn & 0xfc0007fe) == 0x2e;
}

// The constant that the instructions just before `address` put in a register. A trace that begins
// amid them has not seen it.
static bool find_constant(const struct mips_code *code, uint64_t address, unsigned reg,
			  int64_t *ret)
{
	*ret = 0;
	for (uint64_t at = address, start = mips_run_start(code, at, CONSTANT_SIZE); at != start;) {
		const uint32_t insn = mips_word(code, at -= 4);

		if (mips_destination(insn) != reg)
			continue;
		if (insn >> 26 == OP_LUI)
			*ret += mips_immediate(insn) * INT64_C(0x10000);
		else if (insn >> 26 == OP_ORI)
			*ret += insn & 0xffff;
		else if (mips_is_add_immediate(insn))
			*ret += mips_immediate(insn);
		else
			break;
		if (mips_rs(insn) != reg)
			return mips_rs(insn) == MIPS_ZERO;
	}
	return false;
}

// In a large frame, clang reaches a slot with "lui at,HIGH; daddu at,sp,at; sd ra,LOW(at)".
static bool is_far_slot(const struct mips_code *code, uint64_t address, int64_t *high)
{
	const uint32_t sum = mips_word(code, address - 4);

	return mips_is_add(sum) && mips_rs(sum) == MIPS_SP &&
	       mips_rd(sum) == mips_rs(mips_word(code, address)) &&
	       find_constant(code, address - 4, mips_rt(sum), high);
}

static void move_data(struct p2p_trace *trace, const struct mips_code *code, uint64_t address)
{
	const uint32_t insn = mips_word(code, address);
	const unsigned to = mips_destination(insn), rt = mips_rt(insn);
	unsigned rs = mips_rs(insn);
	int64_t immediate = mips_immediate(insn), constant;

	if ((mips_is_save(code, insn) || mips_is_load(insn)) && rs != MIPS_SP &&
	    is_far_slot(code, address, &constant)) {
		rs = MIPS_SP;
		immediate += constant;
	}
	if (to == MIPS_SP && (mips_is_add(insn) || is_subtraction(insn)) && rt != MIPS_ZERO &&
	    find_constant(code, address, rt, &constant))
		p2p_trace_constant(trace, rt, constant);

	if (mips_is_save(code, insn))
		p2p_trace_store(trace, rt, rs, immediate);
	else if (insn >> 26 == (code->saves_64_bits ? 0x37 : 0x23))
		p2p_trace_load(trace, to, rs, immediate);
	else if (mips_is_add_immediate(insn))
		add(trace, to, rs, immediate);
	else if (insn >> 26 == OP_ORI) // where it matters, it completes a constant
		add(trace, to, rs, insn & 0xffff);
	else if (insn >> 26 == OP_LUI)
		add(trace, to, rs, immediate * 0x10000);
	else if (mips_is_move(insn))
		add(trace, to, rs, 0);
	else if (mips_is_add(insn) && (rt == MIPS_SP || rt == MIPS_FP))
		p2p_trace_add_register(trace, to, rt, 1, rs);
	else if (mips_is_add(insn) || is_subtraction(insn))
		p2p_trace_add_register(trace, to, rs, mips_is_add(insn) ? 1 : -1, rt);
	else
		p2p_trace_forget(trace, to);
}

// A tail call jumps through t9. A switch may too, but it adds a base to what its table holds.
static bool is_tail_call(const struct mips_code *code, uint64_t address, unsigned reg)
{
	if (reg != MIPS_T9)
		return false;
	for (uint64_t at = address, start = mips_run_start(code, at, DISPATCH_SIZE); at != start;) {
		const uint32_t insn = mips_word(code, at -= 4);

		if (mips_destination(insn) == MIPS_T9)
			return !mips_is_add(insn) || mips_is_move(insn);
	}
	return true;
}

// A switch's table is not read. Its default case, which the test of its bounds leads to, has the
// same frame as any other.
static void follow_default_case(struct p2p_trace *trace, const struct mips_code *code,
				uint64_t jump)
{
	const uint64_t start = mips_run_start(code, jump, DISPATCH_SIZE);
	struct mips_transfer test = mips_transfer_at(code, start - 4);

	if (test.flow == MIPS_NEXT)
		test = mips_transfer_at(code, start - 8);
	for (uint64_t at = start; at != jump + 8; at += 4) {
		const unsigned to = mips_destination(mips_word(code, at));

		if (to == MIPS_SP || to == MIPS_RA)
			return;
	}
	if (test.flow == MIPS_BRANCH)
		p2p_trace_fork(trace, test.target);
}

struct p2p_trace_step mips_step(struct p2p_trace *trace, const struct p2p_code *bytes,
				uint64_t address)
{
	const struct mips_code *code = (const struct mips_code *)bytes;
	const struct mips_transfer transfer = mips_transfer_at(code, address);
	const unsigned size = transfer.size, reg = (unsigned)transfer.target;

	if (transfer.flow == MIPS_BRANCH_LIKELY)
		p2p_trace_fork(trace, address + size);
	if (transfer.flow == MIPS_NEXT || size == 8)
		move_data(trace, code, address + size - 4);

	switch (transfer.flow) {
	case MIPS_NEXT:
		return p2p_trace_flow(P2P_TRACE_NEXT, size, 0);
	case MIPS_CALL:
		if (transfer.target != address + size)
			return p2p_trace_flow(P2P_TRACE_CALL, size, transfer.target);
		p2p_trace_forget(trace, MIPS_RA); // it only learns its own address
		return p2p_trace_flow(P2P_TRACE_NEXT, size, 0);
	case MIPS_BRANCH:
		return p2p_trace_flow(P2P_TRACE_BRANCH, size, transfer.target);
	case MIPS_JUMP:
	case MIPS_BRANCH_LIKELY:
		return p2p_trace_flow(P2P_TRACE_JUMP, size, transfer.target);
	case MIPS_JUMP_TO_REGISTER:
		if (reg == MIPS_RA || is_tail_call(code, address, reg))
			return p2p_trace_flow(P2P_TRACE_RETURN, size, MIPS_RA);
		follow_default_case(trace, code, address);
		return p2p_trace_flow(P2P_TRACE_INDIRECT, size, 0);
	default:
		return p2p_trace_flow(P2P_TRACE_STOP, size, 0);
	}
}
