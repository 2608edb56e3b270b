// 64-bit PowerPC: both byte orders, and both versions of the ELF ABI. Register numbers: that ABI,
// and Linux's arch/powerpc/include/uapi/asm/perf_regs.h.
//
// Every frame begins with a back chain, and a function saves its return address in its caller's
// frame:
//
//               | return address of f |  + 16
//               | back chain          |  <--+  the caller's frame, and the CFA
//               +---------------------+     |
//               | locals of f         |     |
//               | for f's callees     |  + 16
//     r1 -----> | back chain          |  ---+
//
// A leaf may have no frame at all, and keep its return address in the link register.
#include "ppc64.h"

#include <elf.h>
#include <string.h>

enum {
	LINK_SLOT = 16, // in the caller's frame
	MAX_PROLOGUE_STORES = 20,
};

// A kernel's callchain has the pc, the link register, then saved slots.
enum {
	CHAIN_LINK = 1,
	CHAIN_FIRST_SLOT = 2,
};

static const struct p2p_arch ppc64_arch;

static uint32_t call_size(const struct p2p_site *site)
{
	struct p2p_code code;

	return p2p_code_open(site->image, site->address - 4, &code) &&
			       ppc_is_call(p2p_code_u32(&code, site->address - 4))
		       ? 4
		       : 0;
}

// The ucontext lies 128 bytes above the stack pointer, until the trampoline's first instruction
// pops those. Its registers begin at 232: r0 to r31, the pc in slot 32, and the link register in
// slot 36 (Linux's arch/powerpc/perf/callchain_64.c).
static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	static const uint16_t context[] = {
		P2P_SIGFRAME_8(0),  P2P_SIGFRAME_8(8), P2P_SIGFRAME_8(16),
		P2P_SIGFRAME_8(24), P2P_SIGFRAME_PC,   P2P_NONE,
		P2P_NONE,	    P2P_NONE,	       PPC_LR
	};
	static const struct p2p_sigframe_trampoline trampolines[] = {
		// addi r1,r1,128; li r0,172; sc
		{ { { 0x38210080, 4, 360 }, { 0x380000ac, 4, 232 }, { 0x44000002, 4, 232 } } },
		// qemu-user's own lacks the addi, and leaves 16 bytes more.
		{ { { 0x380000ac, 4, 376 }, { 0x44000002, 4, 376 } } },
		{ { { 0 } } },
	};
	static const struct p2p_sigframe frame = { trampolines, context, P2P_LENGTH(context) };
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_sigframe_rule(&ppc64_arch, site, &code, &frame, ret);
}

// Code that reloads r2 after a call, from where the ABI keeps it, has a back chain too.
static bool reloads_toc(const struct p2p_site *site)
{
	struct p2p_code code;

	if ((site->flags & P2P_SITE_INTERRUPTED) ||
	    !p2p_code_open(site->image, site->address, &code))
		return false;

	uint32_t insn = p2p_code_u32(&code, site->address);
	return insn == 0xe8410018 || insn == 0xe8410028;
}

// mflr r0; or a global entry point, which sets the TOC pointer by addis r2,r12,N or lis r2,N
static bool looks_like_start(const struct p2p_code *code, uint64_t address)
{
	const uint32_t insn = p2p_code_u32(code, address);

	return insn == 0x7c0802a6 || insn >> 16 == 0x3c4c || insn >> 16 == 0x3c40;
}

static const struct p2p_trace_machine machine = {
	.arch = &ppc64_arch,
	.preserved = P2P_TRACE_RANGE(14, 31),
	.step = ppc_step,
	.traces_from_start = true,
	.looks_like_start = looks_like_start,
};

static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_stub stub;
	struct p2p_code code;

	if (site->flags & P2P_SITE_INTERRUPTED) {
		if (ppc_find_stub(site->image, site->address, &stub))
			return p2p_rule_for_stub(&ppc64_arch, 0, ret);
		if (p2p_code_open(site->image, site->address, &code) &&
		    p2p_trace_rule(&machine, site, &code, ret))
			return true;
	}

	// A function that has made a call has a back chain, which does not say where r31 went.
	ret->flags = reloads_toc(site) ? 0 : P2P_RULE_GUESS;
	ret->cfa = p2p_value_at(PPC_SP, 0);
	ret->return_address = p2p_value_at(P2P_CFA, LINK_SLOT);
	p2p_rule_save(ret, PPC_FP, (struct p2p_value){ .how = P2P_UNDEFINED });
	return true;
}

// Clang may describe a frame before the stores that make it, the last of which is "stdu r1".
static bool is_frame_yet_to_come(const struct p2p_site *site, const struct p2p_code *code,
				 const struct p2p_rule *rule)
{
	if (!(site->flags & P2P_SITE_INTERRUPTED) || rule->cfa.base != PPC_SP || !rule->cfa.offset)
		return false;

	uint64_t at = site->address;
	for (int i = 0;
	     i < MAX_PROLOGUE_STORES && (p2p_code_u32(code, at) & 0xfc1f0003) == 0xf8010000; i++)
		at += 4; // std rN,OFFSET(r1)
	return p2p_code_u32(code, at) == (0xf8210001 | (-(uint32_t)rule->cfa.offset & 0xffff));
}

static bool correct_cfi(const struct p2p_site *site, struct p2p_rule *rule)
{
	struct p2p_code code;

	if (!p2p_code_open(site->image, site->address, &code))
		return false;
	if (!is_frame_yet_to_come(site, &code, rule))
		return p2p_trace_correct_cfi(&machine, site, &code, rule);
	*rule = (struct p2p_rule){ 0 };
	return p2p_rule_for_stub(&ppc64_arch, 0, rule);
}

static bool decode(const struct p2p_site *site, struct p2p_decoded *ret)
{
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_trace_decode(&machine, &code, site->address, ret);
}

static bool function_end(const struct p2p_site *site, uint64_t limit, uint64_t *ret)
{
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_trace_end(&machine, &code, site->address, limit, ret);
}

// The kernel cannot know whether the leaf's caller is in the link register or in the first slot,
// so it reports both. The slot is the leaf's own only once the leaf has a frame.
//
//     the return address is  the leaf has  stale entry
//     on the stack           either        the link register
//     in a register          no frame      none
//     in a register          a frame       the first slot
//
// perf decides so in tools/perf/arch/powerpc/util/skip-callchain-idx.c, but only when it is built
// for this machine. Without a sure rule, the link is dropped only if it is plainly stale.
static uint32_t repair_chain(const struct p2p_chain *chain)
{
	const struct p2p_rule *rule = chain->leaf_rule;

	if (chain->count <= CHAIN_LINK)
		return chain->count;

	uint64_t link = chain->addresses[CHAIN_LINK];
	bool has_frame = rule && !p2p_value_equals(rule->cfa, p2p_value_is(PPC_SP, 0));
	bool is_repeated =
		chain->count > CHAIN_FIRST_SLOT && chain->addresses[CHAIN_FIRST_SLOT] == link;

	if (link == chain->addresses[0]) // the instruction scv overwrites it
		return p2p_chain_drop(chain, CHAIN_LINK);
	if (p2p_chain_leaf_returns_by_register(chain))
		return has_frame ? p2p_chain_drop(chain, CHAIN_FIRST_SLOT) : chain->count;

	// In its own chains the kernel has put 0 for a slot that equals the link register.
	if (chain->count > CHAIN_FIRST_SLOT && !chain->addresses[CHAIN_FIRST_SLOT])
		return chain->count;
	if (is_repeated || (has_frame && !(rule->flags & P2P_RULE_GUESS)) ||
	    p2p_chain_is_in_leaf(chain, link))
		return p2p_chain_drop(chain, CHAIN_LINK);
	return chain->count;
}

static bool adjust_symbol(const struct p2p_image *image, struct p2p_symbol *symbol)
{
	struct p2p_code descriptors;

	// The linker's labels for stubs, such as "00000017.plt_call.puts", would hide better names.
	if (strstr(symbol->name, ".plt_call.") || strncmp(symbol->name, "__plt_", 6) == 0)
		return false;
	if ((image->elf_flags & EF_PPC64_ABI) == 2)
		return true;

	// In ELFv1 a function's symbol is that of its descriptor, and ".NAME" that of its code. A
	// descriptor's first word is the address of the code.
	if (p2p_code_open_section(image, ".opd", symbol->address, &descriptors)) {
		symbol->address = p2p_code_number(&descriptors, symbol->address, 8);
		return symbol->address;
	}
	if (symbol->name[0] == '.' && symbol->type == STT_FUNC)
		symbol->name++;
	return true;
}

static const struct p2p_register registers[] = {
	P2P_SAME_8(0), P2P_SAME_8(8), P2P_SAME_8(16), P2P_SAME_8(24), { 36, PPC_LR },
};

static const struct p2p_arch ppc64_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "ppc64",
	.recorded_on = (const char *const[]){ "ppc64*", "powerpc*", NULL },
	.elf_machine = EM_PPC64,
	.word_size = 8,
	.insn_align = 4,
	.register_count = P2P_LENGTH(registers),
	.registers = registers,
	.perf_pc = 32,
	.dwarf_sp = PPC_SP,
	.dwarf_fp = PPC_FP,
	.dwarf_ra = PPC_LR,
	.flags = P2P_ARCH_USER_CHAINS,
	.call_size = call_size,
	.override_rule = override_rule,
	.fallback_rule = fallback_rule,
	.repair_chain = repair_chain,
	.adjust_symbol = adjust_symbol,
	.find_stub = ppc_find_stub,
	.function_end = function_end,
	.decode = decode,
	.correct_cfi = correct_cfi,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &ppc64_arch : NULL;
}
