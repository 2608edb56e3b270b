// What each Thumb instruction does to the stack and the flow, for the kit's trace.h.
#include "arm.h"
#include "shared_steps.h"

static const struct p2p_trace_step next_narrow = { P2P_TRACE_NEXT, 2, 0 },
				   next_wide = { P2P_TRACE_NEXT, 4, 0 };

static unsigned size_of(uint32_t first_half)
{
	return first_half >= 0xe800 ? 4 : 2;
}

static bool is_narrow_call(uint32_t insn)
{
	return (insn & 0xff87) == 0x4780; // blx register
}

static bool is_wide_call(uint32_t insn)
{
	return (insn & 0xf800c000) == 0xf000c000; // bl, blx label
}

static uint32_t read_wide(const struct p2p_code *code, uint64_t address)
{
	return p2p_code_u16(code, address) << 16 | p2p_code_u16(code, address + 2);
}

// The second half of a wide call never looks like a narrow one.
uint32_t thumb_call_size(const struct p2p_code *code, uint64_t address)
{
	if (is_narrow_call(p2p_code_u16(code, address - 2)))
		return 2;
	return is_wide_call(read_wide(code, address - 4)) ? 4 : 0;
}

// The instructions of an IT block are taken to run; the way past them is tried too. The lowest set
// bit of the mask gives the block's length, from one to four.
static void fork_past_block(struct p2p_trace *trace, const struct p2p_code *code, uint64_t address,
			    uint32_t mask)
{
	for (int left = 4 - __builtin_ctz(mask); left; left--)
		address += size_of(p2p_code_u16(code, address));
	p2p_trace_fork(trace, address);
}

static void move_narrow(struct p2p_trace *trace, uint32_t insn)
{
	unsigned high = p2p_bits(insn, 10, 8), low = p2p_bits(insn, 2, 0);
	unsigned any = (unsigned)p2p_bit(insn, 7) << 3 | low;
	int64_t byte = p2p_bits(insn, 7, 0);

	if ((insn & 0xff00) == 0xb000) // add, sub sp
		p2p_trace_add(trace, ARM_SP, ARM_SP, (p2p_bit(insn, 7) ? -4 : 4) * (byte & 0x7f));
	else if ((insn & 0xf800) == 0xa800) // add rd, sp
		p2p_trace_add(trace, high, ARM_SP, 4 * byte);
	else if ((insn & 0xf000) == 0x9000) // ldr, str [sp]
		p2p_trace_transfer(trace, p2p_bit(insn, 11), high, ARM_SP, 4 * byte);
	else if ((insn & 0xf000) == 0x3000) // adds, subs (8 bits)
		p2p_trace_add(trace, high, high, p2p_bit(insn, 11) ? -byte : byte);
	else if ((insn & 0xfc00) == 0x1c00) // adds, subs (3 bits)
		p2p_trace_add(trace, low, p2p_bits(insn, 5, 3),
			      (p2p_bit(insn, 9) ? -1 : 1) * (int64_t)p2p_bits(insn, 8, 6));
	else if ((insn & 0xff00) == 0x4600) // mov
		p2p_trace_add(trace, any, p2p_bits(insn, 6, 3), 0);
	else if ((insn & 0xff00) == 0x4400) // add (register)
		p2p_trace_forget(trace, any);
}

static struct p2p_trace_step step_narrow(struct p2p_trace *trace, const struct p2p_code *code,
					 uint32_t insn, uint64_t address)
{
	if (is_narrow_call(insn))
		return p2p_trace_flow(P2P_TRACE_CALL, 2, 0);
	if ((insn & 0xffc7) ==
	    0x4687) // mov pc, r0 to r7: a computed jump, into the code that follows
		return p2p_trace_flow(P2P_TRACE_JUMP, 2, address + 2);
	if ((insn & 0xfe87) == 0x4687 || (insn & 0xff87) == 0x4700) // mov pc, bx
		return arm_jump_to_register(p2p_bits(insn, 6, 3), 2);
	if ((insn & 0xff87) == 0x4487) // add pc
		return p2p_trace_flow(P2P_TRACE_INDIRECT, 2, 0);
	if ((insn & 0xff00) == 0xde00) // udf
		return p2p_trace_flow(P2P_TRACE_STOP, 2, 0);
	if ((insn & 0xf000) == 0xd000 && insn < 0xde00) // b<cond>
		return p2p_trace_flow(P2P_TRACE_BRANCH, 2,
				      p2p_displace(address + 4, p2p_sign_extend(insn, 8) * 2));
	if ((insn & 0xf800) == 0xe000) // b
		return p2p_trace_flow(P2P_TRACE_JUMP, 2,
				      p2p_displace(address + 4, p2p_sign_extend(insn, 11) * 2));
	if ((insn & 0xf500) == 0xb100) // cbz, cbnz
		return p2p_trace_flow(
			P2P_TRACE_BRANCH, 2,
			address + 4 + (p2p_bits(insn, 9, 9) << 6 | p2p_bits(insn, 7, 3) << 1));
	if ((insn & 0xf600) == 0xb400) { // push, pop: spelled as their wide forms
		uint32_t wide = p2p_bit(insn, 11) ? 0xe8bd0000 | p2p_bits(insn, 8, 8) << ARM_PC
						  : 0xe92d0000 | p2p_bits(insn, 8, 8) << ARM_LR;
		struct p2p_trace_step step =
			arm_transfer_multiple(trace, wide | p2p_bits(insn, 7, 0));

		step.size = 2;
		return step;
	}
	if ((insn & 0xff00) == 0xbf00 && p2p_bits(insn, 3, 0)) // it
		fork_past_block(trace, code, address + 2, p2p_bits(insn, 3, 0));
	else
		move_narrow(trace, insn);
	return next_narrow;
}

static struct p2p_trace_step branch_wide(uint32_t insn, uint64_t address)
{
	uint32_t s = p2p_bits(insn, 26, 26), j1 = p2p_bits(insn, 13, 13),
		 j2 = p2p_bits(insn, 11, 11);
	uint32_t low = p2p_bits(insn, 10, 0);

	if (p2p_bit(insn, 12)) {
		uint32_t halves = s << 23 | (1 ^ j1 ^ s) << 22 | (1 ^ j2 ^ s) << 21 |
				  p2p_bits(insn, 25, 16) << 11 | low;
		return p2p_trace_flow(P2P_TRACE_JUMP, 4,
				      p2p_displace(address + 4, p2p_sign_extend(halves, 24) * 2));
	}
	if (p2p_bits(insn, 25, 23) == 7) // hints and barriers, or udf
		return p2p_bits(insn, 26, 20) == 0x7f ? p2p_trace_flow(P2P_TRACE_STOP, 4, 0)
						      : next_wide;

	uint32_t halves = s << 19 | j2 << 18 | j1 << 17 | p2p_bits(insn, 21, 16) << 11 | low;
	return p2p_trace_flow(P2P_TRACE_BRANCH, 4,
			      p2p_displace(address + 4, p2p_sign_extend(halves, 20) * 2));
}

static void process_data(struct p2p_trace *trace, uint32_t insn)
{
	unsigned to = p2p_bits(insn, 11, 8), from = p2p_bits(insn, 19, 16);
	uint32_t plain =
		p2p_bits(insn, 26, 26) << 11 | p2p_bits(insn, 14, 12) << 8 | p2p_bits(insn, 7, 0);
	int64_t sign = p2p_bit(insn, 23) ? -1 : 1;
	bool is_wide_sum = (insn & 0xfbf00000) == 0xf2000000 || (insn & 0xfbf00000) == 0xf2a00000;
	bool is_sum = (insn & 0xfbe00000) == 0xf1000000 || (insn & 0xfbe00000) == 0xf1a00000;

	if (is_wide_sum || (is_sum && plain < 0x100)) // addw, subw; add, sub
		p2p_trace_add(trace, to, from, sign * plain);
	else if (is_sum && plain >= 0x400) // a rotated byte
		p2p_trace_add(trace, to, from,
			      sign * ((0x80 | (plain & 0x7f)) << (32 - (plain >> 7))));
	else if ((insn & 0xffeff0f0) == 0xea4f0000) // mov
		p2p_trace_add(trace, to, p2p_bits(insn, 3, 0), 0);
	else
		p2p_trace_forget(trace, to);
}

static struct p2p_trace_step step_wide(struct p2p_trace *trace, uint32_t insn, uint64_t address)
{
	if (is_wide_call(insn))
		return p2p_trace_flow(P2P_TRACE_CALL, 4, 0);
	if ((insn & 0xf800c000) == 0xf0008000)
		return branch_wide(insn, address);
	if ((insn & 0xfff0ffe0) == 0xe8d0f000 || (insn & 0xfff0ffc0) == 0xf850f000) // tbb, ldr pc
		return p2p_trace_flow(P2P_TRACE_INDIRECT, 4, 0);
	if ((insn & 0xfe400000) == 0xe8000000) // ldm, stm
		return arm_transfer_multiple(trace, insn);
	if ((insn & 0xffe00000) == 0xf8c00000) // ldr, str (12 bits)
		return arm_transfer_word(trace, insn, p2p_bits(insn, 11, 0), P2P_TRACE_OFFSET);
	if ((insn & 0xffe00800) == 0xf8400800) // ldr, str (8 bits)
		return arm_transfer_word(
			trace, insn, (p2p_bit(insn, 9) ? 1 : -1) * (int64_t)p2p_bits(insn, 7, 0),
			arm_indexing(p2p_bit(insn, 10), p2p_bit(insn, 8)));

	if ((insn & 0xfe400000) == 0xe8400000 &&
	    (p2p_bit(insn, 24) || p2p_bit(insn, 21))) { // ldrd, strd
		unsigned pair[] = { p2p_bits(insn, 15, 12), p2p_bits(insn, 11, 8) };

		p2p_trace_transfer_words(trace, p2p_bit(insn, 20), pair, 2, p2p_bits(insn, 19, 16),
					 (p2p_bit(insn, 23) ? 4 : -4) *
						 (int64_t)p2p_bits(insn, 7, 0),
					 arm_indexing(p2p_bit(insn, 24), p2p_bit(insn, 21)));
	} else if ((insn & 0xf8008000) == 0xf0000000 || (insn & 0xfe000000) == 0xea000000) {
		process_data(trace, insn);
	} else if (insn >> 28 == 0xe) {
		arm_transfer_floats(trace, insn);
	}
	return next_wide;
}

struct p2p_trace_step thumb_step(struct p2p_trace *trace, const struct p2p_code *code,
				 uint64_t address)
{
	uint32_t half = p2p_code_u16(code, address);

	if (size_of(half) == 4)
		return step_wide(trace, read_wide(code, address), address);
	return step_narrow(trace, code, half, address);
}
