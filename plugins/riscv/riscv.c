// 64-bit RISC-V. perf and DWARF number x1 to x31 alike; perf's bit 0 is the pc.
//
// The frame pointer, s0, points above its record, at the CFA:
//
//     [s0 - 8]   ra
//     [s0 - 16]  caller's s0
#include "riscv.h"

#include <elf.h>

enum {
	PLT_ENTRY_SIZE = 16
};

static const struct p2p_arch riscv64_arch;

static uint32_t call_size(const struct p2p_site *site)
{
	struct p2p_code code;
	uint32_t sizes = 0;

	if (!p2p_code_open_little(site->image, site->address - 1, &code))
		return 0;
	for (unsigned size = 2; size <= 4; size += 2)
		if (riscv_is_call(&code, site->address - size, size))
			sizes |= 1U << size;
	return p2p_calls_choose_size(&code, site, sizes, 2, riscv_size_at);
}

// From the stack pointer: 0 siginfo | 128 ucontext ... | 304 pc | 312 x1 to x31
static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	static const uint16_t context[] = {
		P2P_SIGFRAME_PC,   1, 2, 3, 4, 5, 6, 7, P2P_SIGFRAME_8(8), P2P_SIGFRAME_8(16),
		P2P_SIGFRAME_8(24)
	};
	static const struct p2p_sigframe_trampoline trampolines[] = {
		{ { { 0x08b00893, 4, 304 }, { 0x00000073, 4, 304 } } }, // li a7,139; ecall
		{ { { 0 } } },
	};
	static const struct p2p_sigframe frame = { trampolines, context, P2P_LENGTH(context) };
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_sigframe_rule(&riscv64_arch, site, &code, &frame, ret);
}

static bool clone_result(const struct p2p_site *site, uint16_t *ret)
{
	struct p2p_code code;

	*ret = 10; // a0
	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_clone_has_result(site, &code, 0x00000073, 4); // ecall
}

// addi sp,sp,-N, in its three forms
static bool looks_like_start(const struct p2p_code *code, uint64_t address)
{
	const uint32_t half = p2p_code_u16(code, address);

	return (half & 0xff83) == 0x1101 || (half & 0xff83) == 0x7101 ||
	       (p2p_code_u32(code, address) & 0x800fffff) == 0x80010113;
}

static const struct p2p_trace_machine machine = {
	.arch = &riscv64_arch,
	.preserved = P2P_TRACE_RANGE(8, 9) | P2P_TRACE_RANGE(18, 27), // s0 to s11
	.step = riscv_step,
	.traces_from_start = true,
	.looks_like_start = looks_like_start,
};

static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_code code;

	if (p2p_clone_is_caller(site))
		return true; // the zeroed rule: outermost
	if (p2p_code_open_plt(site->image, p2p_site_inside(site), &code))
		return p2p_rule_for_stub(&riscv64_arch, 0, ret);
	if (p2p_code_open_little(site->image, p2p_site_inside(site), &code) &&
	    p2p_trace_rule(&machine, site, &code, ret))
		return true;
	return p2p_rule_for_frame_record(&riscv64_arch, RISCV_FP, -16, ret);
}

static bool correct_cfi(const struct p2p_site *site, struct p2p_rule *rule)
{
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_trace_correct_cfi(&machine, site, &code, rule);
}

static bool decode(const struct p2p_site *site, struct p2p_decoded *ret)
{
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_trace_decode(&machine, &code, site->address, ret);
}

static bool function_end(const struct p2p_site *site, uint64_t limit, uint64_t *ret)
{
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_trace_end(&machine, &code, site->address, limit, ret);
}

// The kernel reports the ra register in place of the first frame record's. Once the leaf has made a
// call, that points into the leaf itself, and its true caller is lost. See Linux's
// arch/riscv/kernel/stacktrace.c.
static uint32_t repair_chain(const struct p2p_chain *chain)
{
	if (!(chain->flags & P2P_CHAIN_KERNEL) && chain->count > 1 &&
	    !p2p_chain_leaf_returns_by_register(chain) &&
	    p2p_chain_is_in_leaf(chain, chain->addresses[1]))
		return p2p_chain_drop(chain, 1);
	return chain->count;
}

// An entry is "auipc t3,HIGH; ld t3,LOW(t3); jalr t1,t3; nop".
static bool find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	struct p2p_code plt;

	if (!p2p_code_open_plt(image, address, &plt))
		return false;
	plt.big_endian = false;

	uint64_t start = p2p_code_entry_start(&plt, address, PLT_ENTRY_SIZE);
	uint32_t high = p2p_code_u32(&plt, start), load = p2p_code_u32(&plt, start + 4);
	if ((high & 0xfff) == 0xe17 && (load & 0xfffff) == 0xe3e03) {
		ret->kind = P2P_STUB_SLOT;
		ret->target = p2p_displace(start, p2p_sign_extend(high & 0xfffff000, 32) +
							  p2p_sign_extend(load >> 20, 12));
	}
	return true;
}

static const struct p2p_register registers[] = {
	{ 1, 1 }, { 2, 2 }, { 3, 3 },	   { 4, 4 },	   { 5, 5 },
	{ 6, 6 }, { 7, 7 }, P2P_SAME_8(8), P2P_SAME_8(16), P2P_SAME_8(24),
};

static const struct p2p_arch riscv64_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "riscv64",
	.recorded_on = (const char *const[]){ "riscv64", "riscv", NULL },
	.elf_machine = EM_RISCV,
	.word_size = 8,
	.insn_align = 2,
	.register_count = P2P_LENGTH(registers),
	.registers = registers,
	.perf_pc = 0,
	.dwarf_sp = RISCV_SP,
	.dwarf_fp = RISCV_FP,
	.dwarf_ra = RISCV_RA,
	.flags = P2P_ARCH_USER_CHAINS,
	.call_size = call_size,
	.override_rule = override_rule,
	.clone_result = clone_result,
	.fallback_rule = fallback_rule,
	.repair_chain = repair_chain,
	.adjust_symbol = p2p_discard_marker_symbol,
	.find_stub = find_stub,
	.function_end = function_end,
	.decode = decode,
	.correct_cfi = correct_cfi,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &riscv64_arch : NULL;
}
