// 64-bit LoongArch. perf and DWARF number $r1 to $r31 alike; perf's bit 0 is the pc.
//
// The frame pointer, $r22, points above its record, at the CFA:
//
//     [fp - 8]   ra
//     [fp - 16]  caller's fp
#include "loongarch.h"

#include <elf.h>

enum {
	PLT_ENTRY_SIZE = 16,
	SYSCALL = 0x002b0000,
};

static const struct p2p_arch loongarch64_arch;

static uint32_t call_size(const struct p2p_site *site)
{
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address - 1, &code) &&
			       loongarch_is_call(p2p_code_u32(&code, site->address - 4))
		       ? 4
		       : 0;
}

// From the stack pointer: 0 siginfo | 128 ucontext ... | 304 pc | 312 $r0 to $r31
// (Linux's arch/loongarch/kernel/signal.c and uapi/asm/sigcontext.h)
static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	static const uint16_t context[] = {
		P2P_SIGFRAME_PC,    P2P_NONE,	       1, 2, 3, 4, 5, 6, 7, P2P_SIGFRAME_8(8),
		P2P_SIGFRAME_8(16), P2P_SIGFRAME_8(24)
	};
	static const struct p2p_sigframe_trampoline trampolines[] = {
		{ { { 0x03822c0b, 4, 304 }, { SYSCALL, 4, 304 } } }, // ori a7,zero,139
		{ { { 0x02822c0b, 4, 304 }, { SYSCALL, 4, 304 } } }, // addi.w a7,zero,139
		{ { { 0 } } },
	};
	static const struct p2p_sigframe frame = { trampolines, context, P2P_LENGTH(context) };
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_sigframe_rule(&loongarch64_arch, site, &code, &frame, ret);
}

static bool clone_result(const struct p2p_site *site, uint16_t *ret)
{
	struct p2p_code code;

	*ret = LOONGARCH_A0;
	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_clone_has_result(site, &code, SYSCALL, 4);
}

static const struct p2p_trace_machine machine = {
	.arch = &loongarch64_arch,
	.preserved = P2P_TRACE_RANGE(LOONGARCH_FP, 31),
	.step = loongarch_step,
	.is_dead_end = loongarch_is_dead_end,
	.traces_from_start = true,
	.looks_like_start = loongarch_makes_frame,
};

static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_code code;

	if (p2p_clone_is_caller(site))
		return true; // the zeroed rule: outermost
	if (p2p_code_open_plt(site->image, p2p_site_inside(site), &code))
		return p2p_rule_for_stub(&loongarch64_arch, 0, ret);
	if (p2p_code_open_little(site->image, p2p_site_inside(site), &code) &&
	    p2p_trace_rule(&machine, site, &code, ret))
		return true;
	return p2p_rule_for_frame_record(&loongarch64_arch, LOONGARCH_FP, -16, ret);
}

static bool correct_cfi(const struct p2p_site *site, struct p2p_rule *rule)
{
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_trace_correct_cfi(&machine, site, &code, rule);
}

static bool function_end(const struct p2p_site *site, uint64_t limit, uint64_t *ret)
{
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_trace_end(&machine, &code, site->address, limit, ret);
}

// The kernel ignores the link register, and takes every frame record for a whole one. But a
// function that makes no calls saves only the frame pointer, where the return address would be. See
// perf_callchain_user() in Linux's arch/loongarch/kernel/perf_event.c.
static uint32_t repair_chain(const struct p2p_chain *chain)
{
	struct p2p_chain sound = *chain;

	if (!(chain->flags & P2P_CHAIN_KERNEL) && p2p_chain_leaf_returns_by_register(chain) &&
	    chain->leaf_rule->cfa.base == LOONGARCH_FP)
		sound.count = 1;
	return p2p_chain_add_leaf_caller(&sound);
}

// An entry is "pcaddu12i t3,HIGH; ld.d t3,t3,LOW; jirl t1,t3,0; nop".
static bool find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	struct p2p_code plt;

	if (!p2p_code_open_plt(image, address, &plt))
		return false;

	const uint64_t start = p2p_code_entry_start(&plt, address, PLT_ENTRY_SIZE);
	const uint32_t high = p2p_code_u32(&plt, start), load = p2p_code_u32(&plt, start + 4);
	if ((high & 0xfe00001f) == 0x1c00000f && (load & 0xffc003ff) == 0x28c001ef) {
		ret->kind = P2P_STUB_SLOT;
		ret->target = p2p_displace(start, p2p_sign_extend(high >> 5, 20) * 4096 +
							  p2p_sign_extend(load >> 10, 12));
	}
	return true;
}

static const struct p2p_register registers[] = {
	{ 1, 1 }, { 2, 2 }, { 3, 3 },	   { 4, 4 },	   { 5, 5 },
	{ 6, 6 }, { 7, 7 }, P2P_SAME_8(8), P2P_SAME_8(16), P2P_SAME_8(24),
};

static const struct p2p_arch loongarch64_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "loongarch64",
	.recorded_on = (const char *const[]){ "loongarch64", "loongarch", NULL },
	.elf_machine = EM_LOONGARCH,
	.word_size = 8,
	.insn_align = 4,
	.register_count = P2P_LENGTH(registers),
	.registers = registers,
	.perf_pc = 0,
	.dwarf_sp = LOONGARCH_SP,
	.dwarf_fp = LOONGARCH_FP,
	.dwarf_ra = LOONGARCH_RA,
	.flags = P2P_ARCH_USER_CHAINS,
	.call_size = call_size,
	.override_rule = override_rule,
	.clone_result = clone_result,
	.fallback_rule = fallback_rule,
	.repair_chain = repair_chain,
	.adjust_symbol = p2p_discard_marker_symbol,
	.find_stub = find_stub,
	.function_end = function_end,
	.correct_cfi = correct_cfi,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &loongarch64_arch : NULL;
}
