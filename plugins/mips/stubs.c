// MIPS has two kinds of stub. Position-independent code calls through its global offset table,
// whose entry leads to a stub in .MIPS.stubs until the function is bound:
//
//     ld t9,-32752(gp); move t7,ra; [lui t8,HIGH;] jalr t9; li t8,INDEX     into .dynsym
//
// Other code has a .plt. Its header calls the loader in the same way, and its entries are:
//
//     lui t7,HIGH; lw t9,LOW(t7); jr t9; addiu t8,t7,LOW
#include "mips.h"

enum {
	LONGEST_LAZY_STUB = 20,
	PLT_HEADER_SIZE = 32,
	PLT_ENTRY_SIZE = 16,
};

static bool starts_lazy_stub(uint32_t insn)
{
	return mips_is_load(insn) && mips_rt(insn) == MIPS_T9 && mips_rs(insn) == MIPS_GP;
}

static void read_lazy_stub(const struct p2p_code *stubs, uint64_t address, struct p2p_stub *ret)
{
	uint64_t start = address & ~UINT64_C(3);

	if (!p2p_code_u32(stubs, start)) // the section ends with an empty stub
		return;
	while (!starts_lazy_stub(p2p_code_u32(stubs, start))) {
		start -= 4;
		if (address - start >= LONGEST_LAZY_STUB)
			return;
	}

	uint64_t index = 0;
	for (uint64_t at = start + 4; at - start < LONGEST_LAZY_STUB; at += 4) {
		const uint32_t insn = p2p_code_u32(stubs, at);

		if (mips_destination(insn) != MIPS_T8)
			continue;
		if (insn >> 26 != 0x0f) {
			*ret = (struct p2p_stub){ P2P_STUB_SYMBOL, index | (insn & 0xffff) };
			return;
		}
		index = (uint64_t)(insn & 0xffff) << 16;
	}
}

bool mips_find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	struct p2p_code code;

	if (p2p_code_open_section(image, ".MIPS.stubs", address, &code)) {
		read_lazy_stub(&code, address, ret);
		return true;
	}
	if (!p2p_code_open_plt(image, address, &code))
		return false;

	const uint64_t start = p2p_code_entry_start(&code, address, PLT_ENTRY_SIZE);
	const uint32_t high = p2p_code_u32(&code, start), load = p2p_code_u32(&code, start + 4);
	if (start - code.span.address >= PLT_HEADER_SIZE && high >> 16 == 0x3c0f &&
	    mips_is_load(load))
		*ret = (struct p2p_stub){
			P2P_STUB_SLOT, (uint32_t)((high << 16) + (uint32_t)mips_immediate(load))
		};
	return true;
}

// A call that is interrupted in its delay slot has already overwritten the link register.
bool mips_stub_rule(const struct mips_code *code, const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_stub stub;

	if (!mips_find_stub(site->image, p2p_site_inside(site), &stub))
		return false;

	const bool has_called = !(site->flags & P2P_SITE_INTERRUPTED) ||
				mips_transfer_at(code, site->address).flow == MIPS_CALL;
	ret->cfa = p2p_value_is(MIPS_SP, 0);
	ret->return_address = p2p_value_is(has_called ? MIPS_STUB_LINK : MIPS_RA, 0);
	return true;
}
