// MIPS in its three ABIs, in either byte order. perf and DWARF number $1 to $31 alike, and perf's
// bit 0 is the pc.
//
//     ABI   ELF class   registers
//     n64   64          64 bits
//     n32   32          64 bits     marked by EF_MIPS_ABI2
//     o32   32          32 bits
//
// There is no repair_chain: the kernel follows the link register in its own chains, and makes none
// for user code (Linux's arch/mips/kernel/perf_event.c).
#include <elf.h>

#include "mips.h"

static const struct p2p_arch n64_arch, n32_arch, o32_arch;

static uint32_t call_size(const struct p2p_site *site)
{
	struct mips_code code = { 0 };

	if (!mips_open(site, &code))
		return 0;
	for (unsigned size = 4; size <= 8; size += 4) {
		const struct mips_transfer transfer = mips_transfer_at(&code, site->address - size);

		if (transfer.flow == MIPS_CALL && transfer.size == size)
			return size;
	}
	return 0;
}

// A signal frame is 24 unused bytes, then for rt_sigreturn a siginfo of 128 and the head of a
// ucontext, and then a sigcontext (Linux's arch/mips/kernel/signal*.c and uapi/asm/sigcontext.h).
// Each trampoline is "li v0,NUMBER; syscall".
#define TRAMPOLINE(number, offset)                            \
	{                                                     \
		{                                             \
			{ 0x24020000 + (number), 4, offset }, \
			{                                     \
				MIPS_SYSCALL, 4, offset       \
			}                                     \
		}                                             \
	}

// 32 registers, 32 floating-point registers, 8 words of products, and the pc
static bool wide_signal_rule(const struct p2p_arch *arch, const struct p2p_site *site,
			     const struct p2p_code *code, struct p2p_rule *ret)
{
	static const uint16_t context[] = { P2P_NONE,
					    1,
					    2,
					    3,
					    4,
					    5,
					    6,
					    7,
					    P2P_SIGFRAME_8(8),
					    P2P_SIGFRAME_8(16),
					    P2P_SIGFRAME_8(24),
					    [32 ... 71] = P2P_NONE,
					    P2P_SIGFRAME_PC };
	static const struct p2p_sigframe_trampoline trampolines[] = { TRAMPOLINE(5211, 192),
								      TRAMPOLINE(6211, 176),
								      { { { 0 } } } };
	static const struct p2p_sigframe frame = { trampolines, context, P2P_LENGTH(context) };

	return p2p_sigframe_rule(arch, site, code, &frame, ret);
}

// 8 unused bytes, the pc, and 32 registers. Each takes 8 bytes, of which the low half counts.
static bool o32_signal_rule(const struct p2p_site *site, const struct p2p_code *code,
			    struct p2p_rule *ret)
{
#define HALF(n) n, P2P_NONE
#define HALVES_4(n) HALF(n), HALF((n) + 1), HALF((n) + 2), HALF((n) + 3)
	static const uint16_t halves[] = {
		P2P_NONE,     HALF(P2P_SIGFRAME_PC), HALF(P2P_NONE), HALF(1),	   HALF(2),
		HALF(3),      HALVES_4(4),	     HALVES_4(8),    HALVES_4(12), HALVES_4(16),
		HALVES_4(20), HALVES_4(24),	     HALVES_4(28)
	};
	static const struct p2p_sigframe_trampoline trampolines[] = { TRAMPOLINE(4119, 24 + 8),
								      TRAMPOLINE(4193, 176 + 8),
								      { { { 0 } } } };
	const struct p2p_sigframe frame = { trampolines, halves + !code->big_endian,
					    P2P_LENGTH(halves) - 1 };

	return p2p_sigframe_rule(&o32_arch, site, code, &frame, ret);
}

static bool override_rule(const struct p2p_arch *arch, const struct p2p_site *site,
			  struct p2p_rule *ret)
{
	struct mips_code code = { .saves_64_bits = arch != &o32_arch };

	if (!mips_open(site, &code))
		return false;
	if (!(site->flags & P2P_SITE_HAS_CFI) && mips_is_context_root(&code, site)) {
		ret->flags = P2P_RULE_SIGNAL; // as there, no call leads to it
		return true;
	}
	return arch == &o32_arch ? o32_signal_rule(site, &code.bytes, ret)
				 : wide_signal_rule(arch, site, &code.bytes, ret);
}

static struct p2p_trace_machine machine_of(const struct p2p_arch *arch)
{
	return (struct p2p_trace_machine){ .arch = arch,
					   .preserved = MIPS_PRESERVED,
					   .step = mips_step,
					   .traces_from_start = true,
					   .looks_like_start = mips_makes_frame };
}

static bool fallback_rule(const struct p2p_arch *arch, const struct p2p_site *site,
			  struct p2p_rule *ret)
{
	const struct p2p_trace_machine machine = machine_of(arch);
	struct mips_code code = { .saves_64_bits = arch != &o32_arch };

	// For a root, the rule stays zeroed.
	return mips_open(site, &code) &&
	       (mips_is_root(&code, site) || mips_stub_rule(&code, site, ret) ||
		p2p_trace_rule(&machine, site, &code.bytes, ret) ||
		mips_rule_from_prologue(&code, site, ret));
}

static bool function_end(const struct p2p_site *site, uint64_t limit, uint64_t *ret)
{
	const struct p2p_trace_machine machine = machine_of(&n64_arch); // only the flow matters
	struct mips_code code = { 0 };

	return mips_open(site, &code) &&
	       p2p_trace_end(&machine, &code.bytes, site->address, limit, ret);
}

static bool clone_result(const struct p2p_site *site, uint16_t *ret)
{
	struct mips_code code = { 0 };

	*ret = MIPS_V0;
	return mips_open(site, &code) && p2p_clone_has_result(site, &code.bytes, MIPS_SYSCALL, 4);
}

static const struct p2p_register registers[] = {
	{ 1, 1 }, { 2, 2 }, { 3, 3 },	   { 4, 4 },	   { 5, 5 },
	{ 6, 6 }, { 7, 7 }, P2P_SAME_8(8), P2P_SAME_8(16), P2P_SAME_8(24),
};

// Defines ABI_arch. A hook is not told which descriptor it serves, so each has its own.
#define DEFINE_ABI(abi, ...)                                                                    \
	static bool abi##_override_rule(const struct p2p_site *site, struct p2p_rule *ret)      \
	{                                                                                       \
		return override_rule(&abi##_arch, site, ret);                                   \
	}                                                                                       \
	static bool abi##_fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)      \
	{                                                                                       \
		return fallback_rule(&abi##_arch, site, ret);                                   \
	}                                                                                       \
	static const struct p2p_arch abi##_arch = { .size = sizeof(struct p2p_arch),            \
						    .needs_version = 3,                         \
						    .elf_machine = EM_MIPS,                     \
						    .insn_align = 4,                            \
						    .usual_call_size = 8,                       \
						    .register_count = P2P_LENGTH(registers),    \
						    .registers = registers,                     \
						    .perf_pc = 0,                               \
						    .dwarf_sp = MIPS_SP,                        \
						    .dwarf_fp = MIPS_FP,                        \
						    .dwarf_ra = MIPS_RA,                        \
						    .call_size = call_size,                     \
						    .override_rule = abi##_override_rule,       \
						    .fallback_rule = abi##_fallback_rule,       \
						    .clone_result = clone_result,               \
						    .adjust_symbol = p2p_discard_marker_symbol, \
						    .find_stub = mips_find_stub,                \
						    .function_end = function_end,               \
						    __VA_ARGS__ }

static const char *const kernels_64_bit[] = { "mips64*", NULL };
static const char *const all_kernels[] = { "mips*", NULL };

DEFINE_ABI(n64, .name = "mips64", .recorded_on = kernels_64_bit, .word_size = 8);
DEFINE_ABI(n32, .name = "mipsn32", .recorded_on = kernels_64_bit, .word_size = 4, .slot_size = 8,
	   .elf_flags_mask = EF_MIPS_ABI2, .elf_flags = EF_MIPS_ABI2);
DEFINE_ABI(o32, .name = "mips", .recorded_on = all_kernels, .word_size = 4,
	   .elf_flags_mask = EF_MIPS_ABI2, .elf_flags = 0);

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	static const struct p2p_arch *const all[] = { &n64_arch, &n32_arch, &o32_arch };

	return index < P2P_LENGTH(all) ? all[index] : NULL;
}
