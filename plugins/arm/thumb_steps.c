// What each Thumb instruction does to the stack and the flow, for common/trace.h.
#include "arm/arm.h"
#include "arm/shared_steps.h"
#include "common/bits.h"

static const struct trace_step next_narrow = { TRACE_NEXT, 2, 0 }, next_wide = { TRACE_NEXT, 4, 0 };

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

static uint32_t read_wide(const struct code *code, uint64_t address)
{
	return code_u16(code, address) << 16 | code_u16(code, address + 2);
}

// The second half of a wide call never looks like a narrow one.
uint32_t thumb_call_size(const struct code *code, uint64_t address)
{
	if (is_narrow_call(code_u16(code, address - 2)))
		return 2;
	return is_wide_call(read_wide(code, address - 4)) ? 4 : 0;
}

// The instructions of an IT block are taken to run; the way past them is tried too. The lowest set
// bit of the mask gives the block's length, from one to four.
static void fork_past_block(struct trace *trace, const struct code *code, uint64_t address,
			    uint32_t mask)
{
	for (int left = 4 - __builtin_ctz(mask); left; left--)
		address += size_of(code_u16(code, address));
	trace_fork(trace, address);
}

static void move_narrow(struct trace *trace, uint32_t insn)
{
	unsigned high = bits(insn, 10, 8), low = bits(insn, 2, 0);
	unsigned any = (unsigned)bit(insn, 7) << 3 | low;
	int64_t byte = bits(insn, 7, 0);

	if ((insn & 0xff00) == 0xb000) // add, sub sp
		trace_add(trace, ARM_SP, ARM_SP, (bit(insn, 7) ? -4 : 4) * (byte & 0x7f));
	else if ((insn & 0xf800) == 0xa800) // add rd, sp
		trace_add(trace, high, ARM_SP, 4 * byte);
	else if ((insn & 0xf000) == 0x9000) // ldr, str [sp]
		trace_transfer(trace, bit(insn, 11), high, ARM_SP, 4 * byte);
	else if ((insn & 0xf000) == 0x3000) // adds, subs (8 bits)
		trace_add(trace, high, high, bit(insn, 11) ? -byte : byte);
	else if ((insn & 0xfc00) == 0x1c00) // adds, subs (3 bits)
		trace_add(trace, low, bits(insn, 5, 3),
			  (bit(insn, 9) ? -1 : 1) * (int64_t)bits(insn, 8, 6));
	else if ((insn & 0xff00) == 0x4600) // mov
		trace_add(trace, any, bits(insn, 6, 3), 0);
	else if ((insn & 0xff00) == 0x4400) // add (register)
		trace_forget(trace, any);
}

static struct trace_step step_narrow(struct trace *trace, const struct code *code, uint32_t insn,
				     uint64_t address)
{
	if (is_narrow_call(insn))
		return trace_flow(TRACE_CALL, 2, 0);
	if ((insn & 0xfe87) == 0x4687 || (insn & 0xff87) == 0x4700) // mov pc, bx
		return arm_jump_to_register(bits(insn, 6, 3), 2);
	if ((insn & 0xff87) == 0x4487) // add pc
		return trace_flow(TRACE_INDIRECT, 2, 0);
	if ((insn & 0xff00) == 0xde00) // udf
		return trace_flow(TRACE_STOP, 2, 0);
	if ((insn & 0xf000) == 0xd000 && insn < 0xde00) // b<cond>
		return trace_flow(TRACE_BRANCH, 2, displace(address + 4, sign_extend(insn, 8) * 2));
	if ((insn & 0xf800) == 0xe000) // b
		return trace_flow(TRACE_JUMP, 2, displace(address + 4, sign_extend(insn, 11) * 2));
	if ((insn & 0xf500) == 0xb100) // cbz, cbnz
		return trace_flow(TRACE_BRANCH, 2,
				  address + 4 + (bits(insn, 9, 9) << 6 | bits(insn, 7, 3) << 1));
	if ((insn & 0xf600) == 0xb400) { // push, pop: spelled as their wide forms
		uint32_t wide = bit(insn, 11) ? 0xe8bd0000 | bits(insn, 8, 8) << ARM_PC
					      : 0xe92d0000 | bits(insn, 8, 8) << ARM_LR;
		struct trace_step step = arm_transfer_multiple(trace, wide | bits(insn, 7, 0));

		step.size = 2;
		return step;
	}
	if ((insn & 0xff00) == 0xbf00 && bits(insn, 3, 0)) // it
		fork_past_block(trace, code, address + 2, bits(insn, 3, 0));
	else
		move_narrow(trace, insn);
	return next_narrow;
}

static struct trace_step branch_wide(uint32_t insn, uint64_t address)
{
	uint32_t s = bits(insn, 26, 26), j1 = bits(insn, 13, 13), j2 = bits(insn, 11, 11);
	uint32_t low = bits(insn, 10, 0);

	if (bit(insn, 12)) {
		uint32_t halves = s << 23 | (1 ^ j1 ^ s) << 22 | (1 ^ j2 ^ s) << 21 |
				  bits(insn, 25, 16) << 11 | low;
		return trace_flow(TRACE_JUMP, 4,
				  displace(address + 4, sign_extend(halves, 24) * 2));
	}
	if (bits(insn, 25, 23) == 7) // hints and barriers, or udf
		return bits(insn, 26, 20) == 0x7f ? trace_flow(TRACE_STOP, 4, 0) : next_wide;

	uint32_t halves = s << 19 | j2 << 18 | j1 << 17 | bits(insn, 21, 16) << 11 | low;
	return trace_flow(TRACE_BRANCH, 4, displace(address + 4, sign_extend(halves, 20) * 2));
}

static void process_data(struct trace *trace, uint32_t insn)
{
	unsigned to = bits(insn, 11, 8), from = bits(insn, 19, 16);
	uint32_t plain = bits(insn, 26, 26) << 11 | bits(insn, 14, 12) << 8 | bits(insn, 7, 0);
	int64_t sign = bit(insn, 23) ? -1 : 1;
	bool is_wide_sum = (insn & 0xfbf00000) == 0xf2000000 || (insn & 0xfbf00000) == 0xf2a00000;
	bool is_sum = (insn & 0xfbe00000) == 0xf1000000 || (insn & 0xfbe00000) == 0xf1a00000;

	if (is_wide_sum || (is_sum && plain < 0x100)) // addw, subw; add, sub
		trace_add(trace, to, from, sign * plain);
	else if (is_sum && plain >= 0x400) // a rotated byte
		trace_add(trace, to, from, sign * ((0x80 | (plain & 0x7f)) << (32 - (plain >> 7))));
	else if ((insn & 0xffeff0f0) == 0xea4f0000) // mov
		trace_add(trace, to, bits(insn, 3, 0), 0);
	else
		trace_forget(trace, to);
}

static struct trace_step step_wide(struct trace *trace, uint32_t insn, uint64_t address)
{
	if (is_wide_call(insn))
		return trace_flow(TRACE_CALL, 4, 0);
	if ((insn & 0xf800c000) == 0xf0008000)
		return branch_wide(insn, address);
	if ((insn & 0xfff0ffe0) == 0xe8d0f000 || (insn & 0xfff0ffc0) == 0xf850f000) // tbb, ldr pc
		return trace_flow(TRACE_INDIRECT, 4, 0);
	if ((insn & 0xfe400000) == 0xe8000000) // ldm, stm
		return arm_transfer_multiple(trace, insn);
	if ((insn & 0xffe00000) == 0xf8c00000) // ldr, str (12 bits)
		return arm_transfer_word(trace, insn, bits(insn, 11, 0), TRACE_OFFSET);
	if ((insn & 0xffe00800) == 0xf8400800) // ldr, str (8 bits)
		return arm_transfer_word(trace, insn,
					 (bit(insn, 9) ? 1 : -1) * (int64_t)bits(insn, 7, 0),
					 arm_indexing(bit(insn, 10), bit(insn, 8)));

	if ((insn & 0xfe400000) == 0xe8400000 && (bit(insn, 24) || bit(insn, 21))) { // ldrd, strd
		unsigned pair[] = { bits(insn, 15, 12), bits(insn, 11, 8) };

		trace_transfer_words(trace, bit(insn, 20), pair, 2, bits(insn, 19, 16),
				     (bit(insn, 23) ? 4 : -4) * (int64_t)bits(insn, 7, 0),
				     arm_indexing(bit(insn, 24), bit(insn, 21)));
	} else if ((insn & 0xf8008000) == 0xf0000000 || (insn & 0xfe000000) == 0xea000000) {
		process_data(trace, insn);
	} else if (insn >> 28 == 0xe) {
		arm_transfer_floats(trace, insn);
	}
	return next_wide;
}

struct trace_step thumb_step(struct trace *trace, const struct code *code, uint64_t address)
{
	uint32_t half = code_u16(code, address);

	if (size_of(half) == 4)
		return step_wide(trace, read_wide(code, address), address);
	return step_narrow(trace, code, half, address);
}
