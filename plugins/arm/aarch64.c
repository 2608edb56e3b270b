// 64-bit Arm. Register numbers: Arm's aadwarf64, and Linux's
// arch/arm64/include/uapi/asm/perf_regs.h.
//
// A call leaves the return address in x30. A function that makes calls saves a frame record:
//
//     [x29 + 8]  x30
//     [x29]      caller's x29
//
// The kernel's walk (arch/arm64/kernel/stacktrace.c) ignores x30, so perf records that beside the
// chain. With pointer authentication a return address has a signature in its high bits. The kernel
// strips what it reads from records, but x30 and stack dumps are raw
// (arch/arm64/include/asm/pointer_auth.h).
#include <elf.h>

#include "arm.h"

enum {
	PLT_HEADER_SIZE = 32,
	PLT_ENTRY_WORDS = 6, // at most: with BTI and pointer authentication
	LINK_SCAN_WORDS = 16,
};

static const uint32_t bti_c = 0xd503245f, nop = 0xd503201f;
static const uint32_t push_x16_x30 = 0xa9bf7bf0;

static uint32_t call_size(const struct p2p_site *site)
{
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address - 4, &code) &&
			       aarch64_is_call(p2p_code_u32(&code, site->address - 4))
		       ? 4
		       : 0;
}

// The vDSO's trampoline has its CFI disabled (Linux's arch/arm64/kernel/vdso/sigreturn.S). From the
// stack pointer:
//
//     0 siginfo | 128 ucontext ... | 312 x0 to x30 | 560 sp | 568 pc
static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	static const uint16_t context[] = { P2P_SIGFRAME_8(0), P2P_SIGFRAME_8(8),
					    P2P_SIGFRAME_8(16), P2P_SIGFRAME_8(24),
					    P2P_SIGFRAME_PC };
	static const struct p2p_sigframe_trampoline trampolines[] = {
		{ { { 0xd2801168, 4, 312 }, { 0xd4000001, 4, 312 } } }, // mov x8, #139; svc #0
		{ { { 0 } } },
	};
	static const struct p2p_sigframe frame = { trampolines, context, P2P_LENGTH(context) };
	struct p2p_code code;

	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_sigframe_rule(&aarch64_arch, site, &code, &frame, ret);
}

static bool open_plt(const struct p2p_image *image, uint64_t address, struct p2p_code *ret)
{
	bool found = p2p_code_open_plt(image, address, ret);

	ret->big_endian = false;
	return found;
}

// Where the PLT's header pushes two registers, or 0 if `address` is in no header.
static uint64_t header_push(const struct p2p_code *plt, uint64_t address)
{
	uint64_t start = plt->span.address;
	uint64_t push = p2p_code_u32(plt, start) == bti_c ? start + 4 : start;

	return address - start < PLT_HEADER_SIZE && p2p_code_u32(plt, push) == push_x16_x30 ? push
											    : 0;
}

// An entry has "adrp x16, page; ldr x17, [x16, offset]" at its start, or after a landing pad.
static bool find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	struct p2p_code plt;

	if (!open_plt(image, address, &plt))
		return false;
	if (header_push(&plt, address))
		return true;

	uint64_t at = address & ~UINT64_C(3);
	if (p2p_code_u32(&plt, at) == bti_c)
		at += 4;
	for (int i = 0; i < PLT_ENTRY_WORDS; i++, at -= 4) {
		uint32_t adrp = p2p_code_u32(&plt, at), load = p2p_code_u32(&plt, at + 4);

		if ((adrp & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211) {
			int64_t pages = p2p_sign_extend(
				p2p_bits(adrp, 23, 5) << 2 | p2p_bits(adrp, 30, 29), 21);

			ret->kind = P2P_STUB_SLOT;
			ret->target = p2p_displace(at & ~UINT64_C(0xfff), pages * 4096) +
				      (uint64_t)p2p_bits(load, 21, 10) * 8;
			break;
		}
	}
	return true;
}

static bool clone_result(const struct p2p_site *site, uint16_t *ret)
{
	struct p2p_code code;

	*ret = 0; // x0
	return p2p_code_open_little(site->image, site->address, &code) &&
	       p2p_clone_has_result(site, &code, 0xd4000001, 4); // svc 0
}

static bool looks_like_start(const struct p2p_code *code, uint64_t address)
{
	const uint32_t insn = p2p_code_u32(code, address);

	return (insn & 0xffffffbf) == 0xd503233f ||  // paciasp, pacibsp
	       insn == 0xd503245f ||		     // bti c
	       (insn & 0xffe07fff) == 0xa9a07bfd ||  // stp x29, x30, [sp, #-N]!
	       (insn & 0xff8003ff) == 0xd10003ff ||  // sub sp, sp, #N
	       ((insn & 0xffe00000) == 0xd2800000 && // mov xM, #N; sub sp, sp, xM
		p2p_code_u32(code, address + 4) == (0xcb2063ff | p2p_bits(insn, 4, 0) << 16));
}

static const struct p2p_trace_machine machine = {
	.arch = &aarch64_arch,
	.preserved = P2P_TRACE_RANGE(19, 29),
	.step = aarch64_step,
	.traces_from_start = true,
	.looks_like_start = looks_like_start,
};

static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_code code;

	if (p2p_clone_is_caller(site))
		return true; // the zeroed rule: outermost
	if (open_plt(site->image, p2p_site_inside(site), &code)) {
		uint64_t push = header_push(&code, site->address);

		return p2p_rule_for_stub(&aarch64_arch, push && site->address > push ? 16 : 0, ret);
	}
	if (p2p_code_open_little(site->image, p2p_site_inside(site), &code) &&
	    p2p_trace_rule(&machine, site, &code, ret))
		return true;

	// The CFA is only a lower bound: a record need not be at the top of its frame.
	return p2p_rule_for_frame_record(&aarch64_arch, AARCH64_FP, 0, ret);
}

// glibc's _dl_runtime_resolve leaves out the two words that the PLT has pushed. That puts its
// return address above the CFA, in every row but the first.
static bool is_lazy_resolver(const struct p2p_site *site, const struct p2p_code *code,
			     const struct p2p_rule *rule)
{
	if (rule->return_address.how == P2P_AT)
		return p2p_value_equals(rule->return_address, p2p_value_at(P2P_CFA, 8));
	return p2p_code_u32(code, site->address + 4) == 0xa9b327e8; // stp x8, x9, [sp, #-208]!
}

// In a static program, the stub that leads to main shares the CFI of _start.
static bool is_stub_in_root(const struct p2p_site *site, const struct p2p_code *code,
			    const struct p2p_rule *rule)
{
	const uint32_t insn = p2p_code_u32(code, site->address);
	const uint64_t jump = site->address + (insn == bti_c || insn == nop ? 4 : 0);

	return rule->return_address.how == P2P_UNDEFINED && (site->flags & P2P_SITE_INTERRUPTED) &&
	       p2p_code_u32(code, jump) >> 26 == 5; // b
}

static bool correct_cfi(const struct p2p_site *site, struct p2p_rule *rule)
{
	struct p2p_code code;

	if (!p2p_code_open_little(site->image, site->address, &code))
		return false;

	const bool is_stub = is_stub_in_root(site, &code, rule);
	if (!is_stub && !is_lazy_resolver(site, &code, rule))
		return p2p_trace_correct_cfi(&machine, site, &code, rule);
	*rule = (struct p2p_rule){ 0 };
	return is_stub ? p2p_rule_for_stub(&aarch64_arch, 0, rule)
		       : p2p_trace_rule(&machine, site, &code, rule);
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

// Between saving a frame record and pointing x29 at it, and between reloading it and returning,
// unwind tables may say that the return address is saved although the kernel's walk misses it.
static bool is_outside_frame_record(const struct p2p_site *leaf)
{
	struct p2p_code code;

	if (!p2p_code_open_little(leaf->image, leaf->address, &code))
		return false;
	for (uint64_t i = 0; i < LINK_SCAN_WORDS; i++) {
		uint32_t insn = p2p_code_u32(&code, leaf->address + 4 * i);
		bool is_load = (insn & 0x0a400000) == 0x08400000;
		bool is_branch = (insn & 0x1c000000) == 0x14000000 && insn >> 24 != 0xd5;

		if ((insn & 0xffc003ff) == 0x910003fd || // add x29, sp, #N
		    (insn & 0xfffff000) == 0xd65f0000)	 // ret
			return true;
		if (is_branch || (is_load && (p2p_bits(insn, 4, 0) == AARCH64_LR ||
					      p2p_bits(insn, 14, 10) == AARCH64_LR)))
			return false;
	}
	return false;
}

static uint32_t repair_chain(const struct p2p_chain *chain)
{
	if ((chain->flags & P2P_CHAIN_HAS_LINK) &&
	    (p2p_chain_leaf_returns_by_register(chain) || is_outside_frame_record(chain->leaf)))
		return p2p_chain_insert_link(chain);
	return chain->count;
}

// The last is the vector length, by which SVE frames are sized.
static const struct p2p_register registers[] = {
	P2P_SAME_8(0), P2P_SAME_8(8), P2P_SAME_8(16), P2P_SAME_8(24), { 46, 46 },
};

const struct p2p_arch aarch64_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "aarch64",
	// A 32-bit recorder is told "armv8l" by a 64-bit kernel, and by no other.
	.recorded_on = (const char *const[]){ "aarch64*", "arm64*", "armv8*", NULL },
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.insn_align = 4,
	.register_count = P2P_LENGTH(registers),
	.registers = registers,
	.perf_pc = 32,
	.dwarf_sp = AARCH64_SP,
	.dwarf_fp = AARCH64_FP,
	.dwarf_ra = AARCH64_LR,
	.address_bits = { 48, 39, 42, 47, 52, 36 }, // every CONFIG_ARM64_VA_BITS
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
