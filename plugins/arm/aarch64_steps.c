// What each A64 instruction does to the stack and the flow, for the kit's trace.h.
#include "arm.h"

bool aarch64_is_call(uint32_t insn)
{
	return (insn & 0xfc000000) == 0x94000000 || // bl
	       (insn & 0xfffffc1f) == 0xd63f0000 || // blr
	       (insn & 0xfffff800) == 0xd73f0800 || // blraa, blrab
	       (insn & 0xfffff81f) == 0xd63f081f;   // blraaz, blrabz
}

// As data, register 31 is zero rather than the stack pointer.
static unsigned data_register(uint32_t number)
{
	return number == AARCH64_SP ? P2P_TRACE_SCRATCH : number;
}

static void transfer_pair(struct p2p_trace *trace, uint32_t insn)
{
	static const enum p2p_trace_indexing indexing[] = { P2P_TRACE_OFFSET, P2P_TRACE_POST,
							    P2P_TRACE_OFFSET, P2P_TRACE_PRE };
	unsigned registers[] = { data_register(p2p_bits(insn, 4, 0)),
				 data_register(p2p_bits(insn, 14, 10)) };
	bool is_vector = p2p_bit(insn, 26);
	unsigned scale = is_vector ? 4U << p2p_bits(insn, 31, 30) : 4U << p2p_bit(insn, 31);

	p2p_trace_transfer_words(trace, p2p_bit(insn, 22), registers,
				 !is_vector && scale == 8 ? 2 : 0, p2p_bits(insn, 9, 5),
				 p2p_sign_extend(p2p_bits(insn, 21, 15), 7) * scale,
				 indexing[p2p_bits(insn, 24, 23)]);
}

static void transfer_unscaled(struct p2p_trace *trace, uint32_t insn)
{
	unsigned reg = data_register(p2p_bits(insn, 4, 0));
	bool is_word = (insn & 0xc4800000) == 0xc0000000;
	enum p2p_trace_indexing indexing = !p2p_bit(insn, 10)  ? P2P_TRACE_OFFSET
					   : p2p_bit(insn, 11) ? P2P_TRACE_PRE
							       : P2P_TRACE_POST;

	p2p_trace_transfer_words(trace, p2p_bit(insn, 22), &reg, is_word, p2p_bits(insn, 9, 5),
				 p2p_sign_extend(p2p_bits(insn, 20, 12), 9), indexing);
}

static void move_data(struct p2p_trace *trace, uint32_t insn)
{
	unsigned to = p2p_bits(insn, 4, 0), from = p2p_bits(insn, 9, 5),
		 other = p2p_bits(insn, 20, 16);
	int sign = p2p_bit(insn, 30) ? -1 : 1;

	if ((insn & 0xbf800000) == 0x91000000) // add, sub (immediate)
		p2p_trace_add(
			trace, to, from,
			sign * (int64_t)(p2p_bits(insn, 21, 10) << (p2p_bit(insn, 22) ? 12 : 0)));
	else if ((insn & 0xbfe00000) == 0x8b200000) // add, sub (extended register)
		p2p_trace_add_register(trace, to, from, sign * (1 << p2p_bits(insn, 12, 10)),
				       other);
	else if ((insn & 0x7fc00000) == 0x52800000) // movz
		p2p_trace_constant(trace, data_register(to),
				   (int64_t)p2p_bits(insn, 20, 5) << (p2p_bit(insn, 21) ? 16 : 0));
	else if ((insn & 0xffe0ffe0) == 0xaa0003e0) // mov
		p2p_trace_add(trace, data_register(to), data_register(other), 0);
	else if ((insn & 0x3a000000) == 0x28000000) // ldp, stp
		transfer_pair(trace, insn);
	else if ((insn & 0x3b200000) == 0x38000000) // ldur, stur, and indexed ldr, str
		transfer_unscaled(trace, insn);
	else if ((insn & 0xff800000) == 0xf9000000) // ldr, str
		p2p_trace_transfer(trace, p2p_bit(insn, 22), data_register(to), from,
				   (int64_t)p2p_bits(insn, 21, 10) * 8);
	else if ((insn & 0xff800000) == 0x92000000 || // and (immediate)
		 (insn & 0xffa0f800) == 0x04205000)   // addvl, addpl
		p2p_trace_forget(trace, to);
	else if ((insn & 0x7f800000) == 0x72800000 || // movk
		 (insn & 0x7f200000) == 0x4a000000)   // eor
		p2p_trace_forget(trace, data_register(to));
}

static uint64_t branch_target(uint64_t address, uint32_t insn, unsigned high, unsigned low)
{
	return p2p_displace(address,
			    p2p_sign_extend(p2p_bits(insn, high, low), high - low + 1) * 4);
}

struct p2p_trace_step aarch64_step(struct p2p_trace *trace, const struct p2p_code *code,
				   uint64_t address)
{
	uint32_t insn = p2p_code_u32(code, address);
	unsigned reg = p2p_bits(insn, 9, 5);

	if ((insn & 0xfc000000) == 0x94000000) // bl
		return p2p_trace_flow(P2P_TRACE_CALL, 4, branch_target(address, insn, 25, 0));
	if (aarch64_is_call(insn))
		return p2p_trace_flow(P2P_TRACE_CALL, 4, 0);
	if ((insn & 0xfc000000) == 0x14000000) // b
		return p2p_trace_flow(P2P_TRACE_JUMP, 4, branch_target(address, insn, 25, 0));
	if ((insn & 0xff000000) == 0x54000000 || (insn & 0x7e000000) == 0x34000000) // b.cond, cbz
		return p2p_trace_flow(P2P_TRACE_BRANCH, 4, branch_target(address, insn, 23, 5));
	if ((insn & 0x7e000000) == 0x36000000) // tbz
		return p2p_trace_flow(P2P_TRACE_BRANCH, 4, branch_target(address, insn, 18, 5));
	if ((insn & 0xfffff000) == 0xd65f0000) // ret, retaa, retab
		return p2p_trace_flow(P2P_TRACE_RETURN, 4, p2p_bit(insn, 11) ? AARCH64_LR : reg);
	if ((insn & 0xfefff000) == 0xd61f0000) // br: x16 and x17 are for veneers and tail calls
		return p2p_trace_flow(reg == 16 || reg == 17 || reg == AARCH64_LR
					      ? P2P_TRACE_RETURN
					      : P2P_TRACE_INDIRECT,
				      4, AARCH64_LR);
	if (insn >> 16 == 0 || (insn & 0xffe0001f) == 0xd4200000) // udf, brk
		return p2p_trace_flow(P2P_TRACE_STOP, 4, 0);
	move_data(trace, insn);
	return p2p_trace_flow(P2P_TRACE_NEXT, 4, 0);
}
