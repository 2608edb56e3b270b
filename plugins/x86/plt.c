// Linkage stubs, as GNU ld, gold, lld and mold lay them out, with and without IBT.
//
// The classic entry, and the header that it goes to until its slot has been filled:
//
//     entry   jmp *SLOT; push $INDEX; jmp header
//     header  push GOT[1]; jmp *GOT[2]
//
// With IBT, the jump through the slot moves to .plt.sec, and what stays in .plt has only its index.
// Entries are decoded, not matched, so that one loop serves all these forms.
#include "x86.h"

enum {
	ENTRY_SIZE = 16,
	SHORT_ENTRY_SIZE = 8, // a jump and padding
	REL_SIZE = 8,	      // of Elf32_Rel, by whose offset a 32-bit stub names its target
};

static bool is_short_entry(const struct p2p_code *plt, uint64_t start)
{
	uint32_t opcode = p2p_code_u16(plt, start), padding = p2p_code_u16(plt, start + 6);

	return (opcode == 0x25ff || opcode == 0xa3ff) && (padding == 0x9066 || padding == 0xcccc);
}

// i386 cannot address from the pc, so position-independent stubs have the GOT's address in ebx.
static bool find_slot(const struct p2p_image *image, const ZydisDecodedOperand *operand,
		      uint64_t next, uint64_t *ret)
{
	struct p2p_span got;

	switch (operand->mem.base) {
	case ZYDIS_REGISTER_RIP:
		*ret = p2p_displace(next, operand->mem.disp.value);
		return true;
	case ZYDIS_REGISTER_NONE:
		*ret = (uint32_t)operand->mem.disp.value;
		return true;
	case ZYDIS_REGISTER_EBX:
		if (!image->section(image, ".got.plt", &got) &&
		    !image->section(image, ".got", &got))
			return false;
		*ret = (uint32_t)p2p_displace(got.address, operand->mem.disp.value);
		return true;
	default:
		return false;
	}
}

bool x86_find_stub(const struct p2p_arch *arch, const struct p2p_image *image, uint64_t address,
		   struct x86_stub *ret)
{
	struct p2p_code plt;

	if (p2p_code_open_section(image, ".text", address, &plt)) // spares four searches
		return false;
	if (!p2p_code_open_plt(image, address, &plt) &&
	    !p2p_code_open_section(image, ".plt.sec", address, &plt) &&
	    !p2p_code_open_section(image, ".plt.got", address, &plt))
		return false;

	uint64_t start = p2p_code_entry_start(&plt, address, SHORT_ENTRY_SIZE);
	unsigned size = SHORT_ENTRY_SIZE;
	if (!is_short_entry(&plt, start)) {
		size = ENTRY_SIZE;
		start = p2p_code_entry_start(&plt, address, size);
	}

	struct x86_instruction insn;
	bool is_header = false;
	*ret = (struct x86_stub){ 0 };
	for (uint64_t at = start; at - start < size && x86_decode(arch, &plt, at, &insn);
	     at += insn.info.length) {
		const ZydisDecodedOperand *operand = &insn.operands[0];

		if (insn.info.mnemonic == ZYDIS_MNEMONIC_PUSH) {
			// A header that begins by pushing a word of the GOT is reached from an
			// entry that has pushed its index.
			if (!is_header && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
				ret->pushed += arch->word_size;
			if (at < address)
				ret->pushed += arch->word_size;
			if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
				is_header = true;
			} else if (!ret->stub.kind) {
				ret->stub.kind = P2P_STUB_INDEX;
				ret->stub.target = operand->imm.value.u /
						   (arch->word_size == 4 ? REL_SIZE : 1);
			}
		} else if (insn.info.mnemonic == ZYDIS_MNEMONIC_JMP && !is_header &&
			   operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
			   find_slot(image, operand, at + insn.info.length, &ret->stub.target)) {
			ret->stub.kind = P2P_STUB_SLOT;
		}
	}
	return true;
}
