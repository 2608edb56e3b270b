// Where MIPS C libraries begin stacks or switch them. That code has no CFI, nor a symbol once it is
// stripped.
#include <elf.h>
#include <string.h>

#include "mips.h"

enum {
	MAX_LOADER_START_SIZE = 512,
	MAX_THREAD_START_SIZE = 48,
	CONTEXT_ROOT_SIZE = 64,
	LONGJMP_HEAD_SIZE = 96, // before it loads the stack pointer
	LONGJMP_TAIL_SIZE = 36,
};

static bool read_entry_point(const struct p2p_image *image, uint64_t *ret)
{
	struct p2p_code header = { .big_endian = image->flags & P2P_IMAGE_BIG_ENDIAN };

	if (!image->segment(image, PT_LOAD, &header.span) || header.span.size < EI_NIDENT ||
	    memcmp(header.span.data, ELFMAG, SELFMAG) != 0)
		return false;
	*ret = p2p_code_number(&header, header.span.address + offsetof(Elf64_Ehdr, e_entry),
			       header.span.data[EI_CLASS] == ELFCLASS64 ? 8 : 4);
	return *ret;
}

// glibc's loader makes a few calls from its entry point, and then jumps to the program's.
static bool is_in_loader_start(const struct mips_code *code, const struct p2p_site *site)
{
	uint64_t entry;

	if (!read_entry_point(site->image, &entry) ||
	    p2p_site_inside(site) - entry >= MAX_LOADER_START_SIZE)
		return false;
	for (uint64_t at = entry; at - entry < MAX_LOADER_START_SIZE; at += 4) {
		const struct mips_transfer transfer = mips_transfer_at(code, at);

		if (mips_makes_frame(&code->bytes, at))
			break;
		if (transfer.flow == MIPS_JUMP_TO_REGISTER)
			return transfer.target == MIPS_T9 && site->address <= at;
	}
	return false;
}

// "li v0, N" with the number of exit in o32, n64 or n32
static bool selects_exit(uint32_t insn)
{
	return insn == 0x24020000 + 4001 || insn == 0x24020000 + 5058 || insn == 0x24020000 + 6058;
}

// A new thread takes its function from the top of its stack, calls it, and exits.
static bool is_in_thread_start(const struct mips_code *code, const struct p2p_site *site)
{
	for (uint64_t back = 0; back < MAX_THREAD_START_SIZE; back += 4) {
		const uint64_t start = site->address - back;
		const uint32_t load = mips_word(code, start);

		if (!mips_is_load(load) || mips_rt(load) != MIPS_T9 || mips_rs(load) != MIPS_SP ||
		    mips_immediate(load))
			continue;
		for (uint64_t at = start; at - start < MAX_THREAD_START_SIZE; at += 4)
			if (selects_exit(mips_word(code, at)) &&
			    mips_word(code, at + 4) == MIPS_SYSCALL)
				return site->address <= at + 8;
	}
	return false;
}

bool mips_is_root(const struct mips_code *code, const struct p2p_site *site)
{
	return p2p_clone_is_caller(site) || is_in_thread_start(code, site) ||
	       is_in_loader_start(code, site);
}

// It begins "move gp,s1; beqz s0", goes on to the context in s0 or else exits, and never returns.
bool mips_is_context_root(const struct mips_code *code, const struct p2p_site *site)
{
	for (uint64_t back = 0; back < CONTEXT_ROOT_SIZE; back += 4) {
		const uint64_t at = site->address - back;
		const uint32_t insn = mips_word(code, at);

		if (mips_is_move(insn) && mips_rd(insn) == MIPS_GP && mips_rs(insn) == 17)
			return mips_word(code, at + 4) >> 16 == 0x1200 &&
			       mips_transfer_at(code, at - 12).flow == MIPS_JUMP_TO_REGISTER;
		if (mips_transfer_at(code, at - 8).flow == MIPS_JUMP)
			break;
	}
	return false;
}

// longjmp() loads where to go from the start of its argument, and next the stack pointer.
static bool switches_stack(const struct mips_code *code, uint64_t address)
{
	const uint32_t first = mips_word(code, address - 4), second = mips_word(code, address);

	return mips_is_load(second) && mips_rt(second) == MIPS_SP && mips_rs(second) == MIPS_A0 &&
	       mips_is_load(first) && mips_rs(first) == MIPS_A0 && !mips_immediate(first);
}

// Until the switch it is a function without a frame, and afterwards it returns from setjmp().
bool mips_longjmp_rule(const struct mips_code *code, const struct p2p_site *site,
		       struct p2p_rule *ret)
{
	if (!(site->flags & P2P_SITE_INTERRUPTED))
		return false;
	for (uint64_t at = site->address - LONGJMP_TAIL_SIZE;
	     at != site->address + LONGJMP_HEAD_SIZE; at += 4) {
		if (at >= site->address && mips_transfer_at(code, at).flow != MIPS_NEXT)
			break;
		if (!switches_stack(code, at))
			continue;

		const unsigned goal = mips_rt(mips_word(code, at - 4));
		const bool is_halfway = at == site->address && goal == MIPS_RA;

		ret->flags = is_halfway ? P2P_RULE_LOST : P2P_RULE_GUESS;
		ret->cfa = p2p_value_is(MIPS_SP, 0);
		ret->return_address = p2p_value_is(at < site->address ? goal : MIPS_RA, 0);
		return true;
	}
	return false;
}
