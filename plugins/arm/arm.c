// 32-bit Arm, in both instruction sets. perf and DWARF number r0 to r15 alike.
//
// Bit 0 of a return address or a function's symbol means Thumb. Compilers disagree on frame
// records:
//
//     GCC, A32    [r11] lr, [r11 - 4] caller's r11
//     clang       [fp + 4] lr, [fp] caller's fp; fp is r11 in A32 and r7 in Thumb
//     GCC, Thumb  no chain
//
// The kernel expects yet another layout (Linux's arch/arm/kernel/perf_callchain.c), so its chains
// seldom go far. Stack dumps do better, though stripped code mostly has .ARM.exidx or nothing.
#include "arm.h"

#include <elf.h>

enum {
	MODE_SAMPLE_WORDS = 16,
	PLT_HEADER_SIZE = 16, // of its code
	PLT_ENTRY_WORDS = 4,
	BX_PC = 0x4778, // starts a PLT entry that Thumb code jumps to
};

static const uint32_t push_lr = 0xe52de004;

// Big-endian programs have had little-endian code since ARMv6.
static void set_byte_order(const struct p2p_image *image, struct p2p_code *code)
{
	code->big_endian &= !(image->elf_flags & EF_ARM_BE8);
}

static bool open_code(const struct p2p_image *image, uint64_t address, struct p2p_code *ret)
{
	bool found = p2p_code_open(image, address, ret);

	set_byte_order(image, ret);
	return found;
}

static bool open_plt(const struct p2p_image *image, uint64_t address, struct p2p_code *ret)
{
	bool found = p2p_code_open_plt(image, address, ret);

	set_byte_order(image, ret);
	return found;
}

// Most A32 instructions have the condition "always", or move vectors. Few pairs of Thumb ones look
// so, except as branches that lead implausibly far.
static bool looks_like_a32(uint32_t word)
{
	if (word >> 25 == 0x75) // b, bl
		return p2p_bits(word, 23, 19) == 0 || p2p_bits(word, 23, 19) == 0x1f;
	return word >> 28 == 0xe || (word & 0xff900000) == 0xf4000000; // vld1, vst1...
}

// perf does not record the status register, so a sampled pc does not tell its instruction set.
static bool is_thumb(const struct p2p_site *site, const struct p2p_code *code)
{
	struct p2p_symbol function;

	if (site->mode || !(site->flags & P2P_SITE_INTERRUPTED))
		return site->mode;
	if (site->address & 2)
		return true;
	if (site->image->function_at(site->image, site->address, &function) && function.size)
		return function.mode;
	// A push of lr starts a function, so what comes before tells nothing.
	const uint32_t word = p2p_code_u32(code, site->address);
	if (p2p_code_u16(code, site->address) >> 8 == 0xb5 && !looks_like_a32(word))
		return true;

	uint64_t first = site->address - MODE_SAMPLE_WORDS * 4 / 2;
	unsigned always = 0;
	for (uint64_t i = 0; i < MODE_SAMPLE_WORDS; i++)
		always += looks_like_a32(p2p_code_u32(code, first + 4 * i));
	return always < MODE_SAMPLE_WORDS * 3 / 8;
}

static uint32_t call_size(const struct p2p_site *site)
{
	struct p2p_code code;

	if (!open_code(site->image, site->address - 1, &code))
		return 0;
	if (site->mode)
		return thumb_call_size(&code, site->address);

	bool is_old_style = p2p_code_u32(&code, site->address - 8) == 0xe1a0e00f; // mov lr, pc
	return is_old_style || a32_is_call(p2p_code_u32(&code, site->address - 4)) ? 4 : 0;
}

// r0 to r15 lie 32 bytes into the ucontext. That is at the stack pointer, or for rt_sigreturn after
// 128 bytes of siginfo.
static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	static const uint16_t context[] = { P2P_SIGFRAME_8(0), 8, 9, 10, 11, 12, 13, 14,
					    P2P_SIGFRAME_PC };
	// "mov r7, #N; svc", in A32, wide Thumb and narrow Thumb: rt_sigreturn, then sigreturn
	static const struct p2p_sigframe_trampoline trampolines[] = {
		{ { { 0xe3a070ad, 4, 160 }, { 0xef000000, 4, 160 } } },
		{ { { 0xe3a070ad, 4, 160 }, { 0xef9000ad, 4, 160 } } },
		{ { { 0x07adf04f, 4, 160 }, { 0xdf00, 2, 160 } } },
		{ { { 0x27ad, 2, 160 }, { 0xdf00, 2, 160 } } },
		{ { { 0xe3a07077, 4, 32 }, { 0xef000000, 4, 32 } } },
		{ { { 0xe3a07077, 4, 32 }, { 0xef900077, 4, 32 } } },
		{ { { 0x0777f04f, 4, 32 }, { 0xdf00, 2, 32 } } },
		{ { { 0x2777, 2, 32 }, { 0xdf00, 2, 32 } } },
		{ { { 0 } } },
	};
	static const struct p2p_sigframe frame = { trampolines, context, P2P_LENGTH(context) };
	struct p2p_code code;

	return open_code(site->image, site->address, &code) &&
	       p2p_sigframe_rule(&arm_arch, site, &code, &frame, ret);
}

static bool is_in_plt_header(const struct p2p_code *plt, uint64_t address)
{
	return address - plt->span.address < PLT_HEADER_SIZE &&
	       p2p_code_u32(plt, plt->span.address) == push_lr;
}

// An entry is "add ip, pc, #A; add ip, ip, #B...; ldr pc, [ip, #C]!".
static bool find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	struct p2p_code plt;

	if (!open_plt(image, address, &plt))
		return false;

	uint64_t at = address & ~UINT64_C(3);
	if (p2p_code_u16(&plt, at) == BX_PC)
		at += 4;
	for (int back = 1; (p2p_code_u32(&plt, at) & 0xfffff000) != 0xe28fc000; back++, at -= 4)
		if (back == PLT_ENTRY_WORDS)
			return true;

	// In A32 the pc reads as 8 past its instruction.
	uint32_t slot = (uint32_t)at + 8;
	for (int i = 0; i < PLT_ENTRY_WORDS; i++, at += 4) {
		uint32_t insn = p2p_code_u32(&plt, at);

		if ((insn & 0xfffff000) == 0xe5bcf000) {
			*ret = (struct p2p_stub){ P2P_STUB_SLOT, slot + p2p_bits(insn, 11, 0) };
			break;
		}
		slot += a32_immediate(insn);
	}
	return true;
}

// The tables cannot mark an outermost frame. What starts a thread exits when its call returns.
static bool starts_thread(const struct p2p_site *site, const struct p2p_code *code)
{
	if (site->flags & P2P_SITE_INTERRUPTED)
		return false;
	// mov r7, #1; svc #0
	return site->mode ? p2p_code_number(code, site->address, 6) == 0xdf000701f04f
			  : p2p_code_number(code, site->address, 8) == 0xef000000e3a07001;
}

// A push of lr, alone or with others.
static bool a32_looks_like_start(const struct p2p_code *code, uint64_t address)
{
	const uint32_t insn = p2p_code_u32(code, address);

	return address % 4 == 0 && (insn == push_lr || (insn & 0xffffc000) == 0xe92d4000);
}

static bool thumb_looks_like_start(const struct p2p_code *code, uint64_t address)
{
	const uint32_t first = p2p_code_u16(code, address),
		       second = p2p_code_u16(code, address + 2);

	return (first & 0xff00) == 0xb500 || (first == 0xe92d && second >> 14 == 1) ||
	       (first == 0xf84d && second == 0xed04);
}

static const struct p2p_trace_machine a32 = {
	.arch = &arm_arch,
	.preserved = P2P_TRACE_RANGE(4, 11),
	.step = a32_step,
	.traces_from_start = true,
	.looks_like_start = a32_looks_like_start,
};

static const struct p2p_trace_machine thumb = {
	.arch = &arm_arch,
	.preserved = P2P_TRACE_RANGE(4, 11),
	.step = thumb_step,
	.traces_from_start = true,
	.looks_like_start = thumb_looks_like_start,
};

static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	uint64_t inside = p2p_site_inside(site);
	struct p2p_code code;

	if (open_plt(site->image, inside, &code)) {
		if (!is_in_plt_header(&code, inside) || inside == code.span.address)
			return p2p_rule_for_stub(&arm_arch, 0, ret);
		ret->cfa = p2p_value_is(ARM_SP, 4);
		ret->return_address = p2p_value_at(P2P_CFA, -4);
		return true;
	}
	if (!open_code(site->image, inside, &code))
		return p2p_rule_for_frame_record(&arm_arch, site->mode ? ARM_THUMB_FP : ARM_FP, 0,
						 ret);
	if (starts_thread(site, &code))
		return true;

	// The tables are exact at calls, but know nothing of prologues and epilogues.
	bool interrupted = site->flags & P2P_SITE_INTERRUPTED;
	bool in_thumb = is_thumb(site, &code);
	if (!interrupted && exidx_rule(site->image, inside, ret))
		return true;
	if (p2p_trace_rule(in_thumb ? &thumb : &a32, site, &code, ret))
		return true;
	if (interrupted && exidx_rule(site->image, inside, ret))
		return true;
	// In Thumb code only clang keeps records. In A32 code GCC points at the return address.
	return in_thumb ? p2p_rule_for_frame_record(&arm_arch, ARM_THUMB_FP, 0, ret)
			: p2p_rule_for_frame_record(&arm_arch, ARM_FP, -4, ret);
}

static bool correct_cfi(const struct p2p_site *site, struct p2p_rule *rule)
{
	struct p2p_code code;

	if (!(site->flags & P2P_SITE_INTERRUPTED) || !open_code(site->image, site->address, &code))
		return false;
	if (is_thumb(site, &code))
		return p2p_trace_correct_cfi(&thumb, site, &code, rule);

	// Clang makes a large frame in two steps, and describes only the second.
	const uint32_t last = p2p_code_u32(&code, site->address - 4);
	if (site->known_start != site->address - 4 || (last & 0xfffff000) != 0xe24dd000 || // sub sp
	    rule->cfa.base != ARM_SP)
		return p2p_trace_correct_cfi(&a32, site, &code, rule);
	return !__builtin_add_overflow(rule->cfa.offset, a32_immediate(last), &rule->cfa.offset);
}

static bool function_end(const struct p2p_site *site, uint64_t limit, uint64_t *ret)
{
	struct p2p_code code;

	return open_code(site->image, site->address, &code) &&
	       p2p_trace_end(site->mode ? &thumb : &a32, &code, site->address, limit, ret);
}

static bool adjust_symbol(const struct p2p_image *image, struct p2p_symbol *symbol)
{
	if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC) {
		symbol->mode = symbol->address & ARM_MODE_THUMB;
		symbol->address -= symbol->mode;
	}
	return p2p_discard_marker_symbol(image, symbol);
}

static const struct p2p_register registers[] = { P2P_SAME_8(0), P2P_SAME_8(8) };

const struct p2p_arch arm_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "arm",
	.recorded_on = (const char *const[]){ "arm*", "sa110", "aarch64*", NULL },
	.elf_machine = EM_ARM,
	.word_size = 4,
	.insn_align = 2,
	.register_count = P2P_LENGTH(registers),
	.registers = registers,
	.perf_pc = ARM_PC,
	.dwarf_sp = ARM_SP,
	.dwarf_fp = ARM_THUMB_FP,
	.dwarf_ra = ARM_LR,
	.mode_mask = ARM_MODE_THUMB,
	.call_size = call_size,
	.override_rule = override_rule,
	.fallback_rule = fallback_rule,
	.repair_chain = p2p_chain_add_leaf_caller,
	.adjust_symbol = adjust_symbol,
	.find_stub = find_stub,
	.function_start = exidx_function_start,
	.function_end = function_end,
	.correct_cfi = correct_cfi,
};
