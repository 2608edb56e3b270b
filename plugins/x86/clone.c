// Finding the code in which a thread begins, without symbols. glibc leaves part of it without CFI,
// and musl all. Their versions of clone, and those of other libraries, have one shape:
//
//     syscall
//     test ax, ax       both threads
//     jcc ...           both threads
//     xor bp, bp        the new one: the psABI's mark of the outermost frame
//     call *function
//     ...
//     syscall           exit
//
// A fork never clears bp there, since its child keeps the callers.
#include <string.h>

#include "x86.h"

enum {
	MAX_DISTANCE = 96, // from the system call to the end of the new thread's code
	MAX_INSTRUCTIONS = 32,
	SYSCALL = 0x050f,
	INT_80 = 0x80cd,
	TEST_AX = 0xc085,
	REX_W = 0x48,
};

static bool follows_system_call(const struct p2p_code *code, uint64_t address)
{
	uint32_t before = p2p_code_u16(code, address - 2);

	return before == SYSCALL || before == INT_80;
}

static bool clears_frame_pointer(const struct x86_instruction *insn)
{
	const ZydisDecodedOperand *operands = insn->operands;

	return insn->info.mnemonic == ZYDIS_MNEMONIC_XOR &&
	       operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[0].reg.value == operands[1].reg.value &&
	       (operands[0].reg.value == ZYDIS_REGISTER_EBP ||
		operands[0].reg.value == ZYDIS_REGISTER_RBP);
}

// Follows the new thread, whose result is zero, from the instruction after the system call.
static enum x86_clone_part follow_child(const struct p2p_arch *arch, const struct p2p_code *code,
					uint64_t address, uint64_t site)
{
	enum x86_clone_part part = X86_CLONE_BOTH, found = X86_NOT_CLONE;
	bool is_marked = false, has_called = false;
	struct x86_instruction insn;

	for (int i = 0; i < MAX_INSTRUCTIONS && x86_decode(arch, code, address, &insn); i++) {
		const ZydisMnemonic mnemonic = insn.info.mnemonic;
		const ZydisInstructionCategory category = insn.info.meta.category;

		if (address == site)
			found = part;
		address += insn.info.length;
		if (part == X86_CLONE_BOTH &&
		    (mnemonic == ZYDIS_MNEMONIC_JZ || mnemonic == ZYDIS_MNEMONIC_JNZ)) {
			part = X86_CLONE_CHILD;
			if (mnemonic == ZYDIS_MNEMONIC_JZ)
				address = p2p_displace(address, insn.operands[0].imm.value.s);
		} else if (category == ZYDIS_CATEGORY_CALL) {
			has_called = part == X86_CLONE_CHILD && is_marked;
		} else if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR) {
			break;
		} else if (category == ZYDIS_CATEGORY_SYSCALL ||
			   category == ZYDIS_CATEGORY_INTERRUPT) {
			if (address == site)
				found = part;
			return has_called ? found : X86_NOT_CLONE;
		} else {
			is_marked |= clears_frame_pointer(&insn);
		}
	}
	// The exit may go through a function.
	return has_called && found == X86_CLONE_BOTH ? found : X86_NOT_CLONE;
}

// As memmem() would tell, which takes one byte at a time.
static bool holds_pair(const uint8_t *bytes, size_t size, const char pair[2], unsigned rare)
{
	for (size_t at = 0; at + 1 < size; at++) {
		const uint8_t *found = memchr(bytes + at + rare, pair[rare], size - 1 - at);
		if (!found)
			return false;
		at = (size_t)(found - bytes) - rare;
		if (!memcmp(bytes + at, pair, 2))
			return true;
	}
	return false;
}

// Every sampled address is asked about, so most must be dismissed quickly.
static bool may_follow_system_call(const struct p2p_code *code, uint64_t address)
{
	const uint64_t before = address - code->span.address;
	const size_t size = before < MAX_DISTANCE + 2 ? (size_t)before : MAX_DISTANCE + 2;
	const uint8_t *bytes = p2p_code_bytes(code, address - size, size);

	// The rarer byte of each is sought.
	return bytes &&
	       (holds_pair(bytes, size, "\x0f\x05", 1) || holds_pair(bytes, size, "\xcd\x80", 0));
}

enum x86_clone_part x86_clone_part(const struct p2p_arch *arch, const struct p2p_site *site)
{
	struct p2p_code code;

	if (!p2p_code_open(site->image, p2p_site_inside(site), &code) ||
	    !may_follow_system_call(&code, site->address))
		return X86_NOT_CLONE;
	for (unsigned back = 0; back <= MAX_DISTANCE; back++) {
		const uint64_t start = site->address - back;
		const unsigned prefix = p2p_code_u8(&code, start) == REX_W;

		if (p2p_code_u16(&code, start + prefix) != TEST_AX ||
		    !follows_system_call(&code, start))
			continue;

		enum x86_clone_part part = follow_child(arch, &code, start, site->address);
		if (part != X86_NOT_CLONE)
			return part;
	}
	return X86_NOT_CLONE;
}
