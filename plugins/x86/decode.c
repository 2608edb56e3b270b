// Decoding instructions with Zydis.
#include "x86.h"

// Without `operands`, little more than the length is worked out.
static bool decode(const struct p2p_arch *arch, const struct p2p_code *code, uint64_t address,
		   ZydisDecodedInstruction *info, ZydisDecodedOperand *operands)
{
	const uint8_t *bytes = p2p_code_bytes(code, address, 1);
	size_t left = (size_t)p2p_code_left(code, address);
	ZydisDecoder decoder;

	if (!bytes)
		return false;
	if (arch->word_size == 8)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	if (operands)
		return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, left, info, operands));
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, left, info));
}

bool x86_decode(const struct p2p_arch *arch, const struct p2p_code *code, uint64_t address,
		struct x86_instruction *ret)
{
	return decode(arch, code, address, &ret->info, ret->operands);
}

bool x86_decode_brief(const struct p2p_arch *arch, const struct p2p_code *code, uint64_t address,
		      ZydisDecodedInstruction *ret)
{
	return decode(arch, code, address, ret, NULL);
}

bool x86_is_trap(ZydisMnemonic mnemonic)
{
	return mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_INT3 ||
	       mnemonic == ZYDIS_MNEMONIC_HLT;
}

unsigned x86_size_at(const struct p2p_arch *arch, const struct p2p_code *code, uint64_t address)
{
	ZydisDecodedInstruction info;

	return decode(arch, code, address, &info, NULL) ? info.length : 0;
}

static uint32_t flow_of(const ZydisDecodedInstruction *info)
{
	switch (info->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return P2P_FLOW_CALL;
	case ZYDIS_CATEGORY_RET:
		return P2P_FLOW_RETURN;
	case ZYDIS_CATEGORY_COND_BR:
	case ZYDIS_CATEGORY_UNCOND_BR:
	case ZYDIS_CATEGORY_SYSCALL: // which may be the last instruction, as in a signal trampoline
	case ZYDIS_CATEGORY_INTERRUPT:
		return P2P_FLOW_JUMP;
	default:
		return P2P_FLOW_NEXT;
	}
}

bool x86_instruction_at(const struct p2p_arch *arch, const struct p2p_site *site,
			struct p2p_instruction *ret)
{
	struct p2p_code code;
	struct x86_instruction insn;

	if (!p2p_code_open(site->image, site->address, &code) ||
	    !x86_decode(arch, &code, site->address, &insn))
		return false;
	*ret = (struct p2p_instruction){ flow_of(&insn.info), insn.info.length };
	return true;
}

bool x86_decode_flow(const struct p2p_arch *arch, const struct p2p_site *site,
		     struct p2p_decoded *ret)
{
	struct p2p_code code;
	struct x86_instruction insn;

	if (!p2p_code_open(site->image, site->address, &code) ||
	    !x86_decode(arch, &code, site->address, &insn))
		return false;

	const ZydisInstructionCategory category = insn.info.meta.category;
	const bool enters_kernel =
		category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT;
	ret->flow = enters_kernel ? P2P_FLOW_NEXT : flow_of(&insn.info);
	ret->size = insn.info.length;
	ret->is_conditional = category == ZYDIS_CATEGORY_COND_BR;
	if (ret->flow == P2P_FLOW_JUMP && insn.info.raw.imm[0].is_relative)
		ret->target = p2p_displace(site->address + ret->size, insn.info.raw.imm[0].value.s);
	return true;
}
