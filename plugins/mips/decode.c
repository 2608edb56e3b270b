// Where a MIPS instruction leads, and which register it sets.
//
// The instruction after a branch, in its delay slot, runs before the branch takes effect. So the
// two count as one instruction of eight bytes, and a call returns to the end of that. Release 6
// adds compact branches, which have no slot, in the opcodes of instructions that it drops.
#include <elf.h>

#include "mips.h"

// Values of e_flags that <elf.h> may lack.
enum {
	FLAGS_RELEASE_6 = 9, // in the top four bits; 10 for 64-bit code
	FLAGS_OCTEON = 0x8b, // in bits 23 to 16
	FLAGS_OCTEON_2 = 0x8d,
	FLAGS_OCTEON_3 = 0x8e,
};

enum opcode {
	OP_SPECIAL = 0x00,
	OP_REGIMM = 0x01,
	OP_J = 0x02,
	OP_JAL = 0x03,
	OP_BEQ = 0x04,
	OP_BNE = 0x05,
	OP_BLEZ = 0x06,
	OP_BGTZ = 0x07,
	OP_ADDI = 0x08,
	OP_LUI = 0x0f,
	OP_COP1 = 0x11,
	OP_BEQL = 0x14,
	OP_BNEL = 0x15,
	OP_BLEZL = 0x16,
	OP_BGTZL = 0x17,
	OP_DADDI = 0x18,
	OP_LDR = 0x1b,
	OP_SPECIAL2 = 0x1c,
	OP_SPECIAL3 = 0x1f,
	OP_LB = 0x20,
	OP_LWU = 0x27,
	OP_LL = 0x30,
	OP_BC = 0x32, // these four are Octeon's branches on a bit, too
	OP_JIC = 0x36,
	OP_BALC = 0x3a,
	OP_JIALC = 0x3e,
	OP_LLD = 0x34,
	OP_LD = 0x37,
};

enum function {
	FN_JR = 0x08,
	FN_JALR = 0x09,
	FN_SYSCALL = 0x0c,
	FN_BREAK = 0x0d,
	FN_TGE = 0x30,
	FN_TEQ = 0x34,
	FN_TNE = 0x36,
};

bool mips_open(const struct p2p_site *site, struct mips_code *ret)
{
	const uint32_t flags = site->image->elf_flags;
	const uint32_t level = flags >> 28, model = p2p_bits(flags, 23, 16);

	ret->saves_64_bits = false;
	ret->is_release_6 = level == FLAGS_RELEASE_6 || level == FLAGS_RELEASE_6 + 1;
	ret->is_octeon =
		model == FLAGS_OCTEON || model == FLAGS_OCTEON_2 || model == FLAGS_OCTEON_3;
	return site->address % 4 == 0 &&
	       (p2p_code_open(site->image, p2p_site_inside(site), &ret->bytes) ||
		p2p_code_open(site->image, site->address, &ret->bytes));
}

static uint64_t target_of(uint64_t address, uint32_t insn, unsigned offset_bits)
{
	return p2p_displace(address + 4, p2p_sign_extend(insn, offset_bits) * 4);
}

static struct mips_transfer delayed(enum mips_flow flow, uint64_t target)
{
	return (struct mips_transfer){ flow, 8, target };
}

static struct mips_transfer compact(enum mips_flow flow, uint64_t target)
{
	return (struct mips_transfer){ flow, 4, target };
}

// Its flow is MIPS_NEXT for any other instruction.
static struct mips_transfer compact_branch(uint32_t insn, uint64_t address)
{
	const unsigned rs = mips_rs(insn), rt = mips_rt(insn);
	const uint64_t near = target_of(address, insn, 16);

	switch (insn >> 26) {
	case OP_BC:
		return compact(MIPS_JUMP, target_of(address, insn, 26));
	case OP_BALC:
		return compact(MIPS_CALL, target_of(address, insn, 26));
	case OP_JIC:
		return rs ? compact(MIPS_BRANCH, target_of(address, insn, 21))
			  : compact(MIPS_JUMP_TO_REGISTER, rt);
	case OP_JIALC:
		return rs ? compact(MIPS_BRANCH, target_of(address, insn, 21))
			  : compact(MIPS_CALL, 0);
	case OP_BLEZ: // with one register to test, these link
	case OP_BGTZ:
		return compact(!rt ? MIPS_NEXT : !rs || rs == rt ? MIPS_CALL : MIPS_BRANCH, near);
	case OP_ADDI:
	case OP_DADDI:
		return compact(!rs && rt ? MIPS_CALL : MIPS_BRANCH, near);
	case OP_BLEZL:
	case OP_BGTZL:
		return compact(MIPS_BRANCH, near);
	default:
		return compact(MIPS_NEXT, 0);
	}
}

static struct mips_transfer special(uint32_t insn)
{
	switch (p2p_bits(insn, 5, 0)) {
	case FN_JALR: // release 6 writes jr so, without a register for the link
		if (mips_rd(insn))
			return delayed(MIPS_CALL, 0);
		return delayed(MIPS_JUMP_TO_REGISTER, mips_rs(insn));
	case FN_JR:
		return delayed(MIPS_JUMP_TO_REGISTER, mips_rs(insn));
	case FN_BREAK:
		return compact(MIPS_TRAP, 0);
	case FN_TEQ:
		return compact(mips_rs(insn) == mips_rt(insn) ? MIPS_TRAP : MIPS_NEXT, 0);
	default:
		return compact(MIPS_NEXT, 0);
	}
}

// bltz and bgez. In the rt field, bit 1 makes them likely, and bit 4 makes them link.
static struct mips_transfer branch_on_sign(uint32_t insn, uint64_t target)
{
	const unsigned kind = mips_rt(insn);

	if (kind & 0x0c)
		return compact(MIPS_NEXT, 0);
	if (kind & 0x10)
		return delayed(MIPS_CALL, target);
	if (kind == 1 && mips_rs(insn) == MIPS_ZERO)
		return delayed(MIPS_JUMP, target);
	return delayed(kind & 2 ? MIPS_BRANCH_LIKELY : MIPS_BRANCH, target);
}

// bc1f and bc1t; release 6's bc1eqz and bc1nez; and those that test a vector.
static struct mips_transfer branch_on_float(uint32_t insn, uint64_t target)
{
	const unsigned format = mips_rs(insn);

	if (format == 8)
		return delayed(p2p_bit(insn, 17) ? MIPS_BRANCH_LIKELY : MIPS_BRANCH, target);
	return (format > 8 && format < 16) || format >= 24 ? delayed(MIPS_BRANCH, target)
							   : compact(MIPS_NEXT, 0);
}

struct mips_transfer mips_transfer_at(const struct mips_code *code, uint64_t address)
{
	const uint32_t insn = mips_word(code, address);
	const uint64_t near = target_of(address, insn, 16);
	const uint64_t in_region = ((address + 4) >> 28 << 28) | p2p_bits(insn, 25, 0) << 2;

	if (code->is_release_6) {
		const struct mips_transfer found = compact_branch(insn, address);
		if (found.flow != MIPS_NEXT)
			return found;
	}
	switch (insn >> 26) {
	case OP_SPECIAL:
		return special(insn);
	case OP_REGIMM:
		return branch_on_sign(insn, near);
	case OP_J:
		return delayed(MIPS_JUMP, in_region);
	case OP_JAL:
		return delayed(MIPS_CALL, in_region);
	case OP_BEQ:
		return delayed(mips_rs(insn) == mips_rt(insn) ? MIPS_JUMP : MIPS_BRANCH, near);
	case OP_BNE ... OP_BGTZ:
		return delayed(MIPS_BRANCH, near);
	case OP_BEQL ... OP_BGTZL:
		return delayed(MIPS_BRANCH_LIKELY, near);
	case OP_COP1:
		return branch_on_float(insn, near);
	case OP_BC:
	case OP_JIC:
	case OP_BALC:
	case OP_JIALC:
		return code->is_octeon ? delayed(MIPS_BRANCH, near) : compact(MIPS_NEXT, 0);
	default:
		return compact(MIPS_NEXT, 0);
	}
}

unsigned mips_destination(uint32_t insn)
{
	const unsigned function = p2p_bits(insn, 5, 0);

	switch (insn >> 26) {
	case OP_SPECIAL: // a trap has a code where the register would be
		return function == FN_SYSCALL ? MIPS_V0
		       : function == FN_BREAK || (function >= FN_TGE && function <= FN_TNE)
			       ? MIPS_ZERO
			       : mips_rd(insn);
	case OP_SPECIAL2:
		return mips_rd(insn);
	case OP_SPECIAL3: // shuffles of bytes, then operations on fields of bits
		return function == 0x20 || function == 0x24 ? mips_rd(insn)
		       : function < 8			    ? mips_rt(insn)
							    : MIPS_ZERO;
	case OP_COP1: // moves from the coprocessor
		return mips_rs(insn) < 4 ? mips_rt(insn) : MIPS_ZERO;
	case OP_ADDI ... OP_LUI:
	case OP_DADDI ... OP_LDR:
	case OP_LB ... OP_LWU:
	case OP_LL:
	case OP_LLD:
	case OP_LD:
		return mips_rt(insn);
	default:
		return MIPS_ZERO;
	}
}

uint64_t mips_run_start(const struct mips_code *code, uint64_t address, unsigned reach)
{
	uint64_t start = mips_transfer_at(code, address - 4).size == 8 ? address - 4 : address;

	while (address - start < reach && p2p_code_left(&code->bytes, start - 4) &&
	       mips_transfer_at(code, start - 4).flow == MIPS_NEXT &&
	       mips_transfer_at(code, start - 8).size != 8)
		start -= 4;
	return start;
}
