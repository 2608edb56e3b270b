// Where stacks begin in MIPS C libraries. That code has no symbol once it is stripped, and no CFI.
#include <elf.h>
#include <string.h>

#include "mips.h"

enum {
	MAX_LOADER_START_SIZE = 512,
	MAX_THREAD_START_SIZE = 48,
	CONTEXT_ROOT_SIZE = 64,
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
	    site->address - entry >= MAX_LOADER_START_SIZE)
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
