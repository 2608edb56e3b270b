// MIPS in its three ABIs, in either byte order. perf and DWARF number $1 to $31 alike, and perf's
// bit 0 is the pc.
//
//     ABI   ELF class   registers
//     n64   64          64 bits
//     n32   32          64 bits     marked by EF_MIPS_ABI2
//     o32   32          32 bits
//
// The kernel makes no callchains for user code (Linux's arch/mips/kernel/perf_event.c).
#include <elf.h>

#include "mips.h"

// Only the descriptor tells o32 from n64: e_flags need not name the ABI.
static bool open_code(bool is_wide, const struct p2p_site *site, struct mips_code *ret)
{
	if (!mips_open(site, ret))
		return false;
	ret->saves_64_bits = is_wide;
	return true;
}

// Its size is 0 if no call returns to the site.
static struct mips_transfer call_before(const struct p2p_site *site)
{
	struct mips_code code;

	if (!mips_open(site, &code))
		return (struct mips_transfer){ 0 };
	for (unsigned size = 4; size <= 8; size += 4) {
		const struct mips_transfer transfer = mips_transfer_at(&code, site->address - size);

		if (transfer.flow == MIPS_CALL && transfer.size == size)
			return transfer;
	}
	return (struct mips_transfer){ 0 };
}

static uint32_t call_size(const struct p2p_site *site)
{
	return call_before(site).size;
}

static uint32_t call_target(bool is_wide, const struct p2p_site *caller,
			    const struct p2p_site *callee)
{
	const uint64_t target = call_before(caller).target;
	struct mips_code code;

	if (!target || !open_code(is_wide, caller, &code))
		return P2P_TARGET_UNKNOWN;
	return mips_classify_target(&code, caller, target, callee);
}

// A system call saves only the registers that the kernel's C code may change (SAVE_SOME in Linux's
// arch/mips/include/asm/stackframe.h). It advances the pc only after interrupts are enabled.
static bool loses_frame_pointer(const struct p2p_site *site)
{
	struct mips_code code;

	return mips_open(site, &code) && (mips_word(&code, site->address - 4) == MIPS_SYSCALL ||
					  mips_word(&code, site->address) == MIPS_SYSCALL);
}

static bool override_rule(bool is_wide, const struct p2p_site *site, struct p2p_rule *ret)
{
	struct mips_code code;

	if (!open_code(is_wide, site, &code))
		return false;
	if (!(site->flags & P2P_SITE_HAS_CFI) && mips_is_context_root(&code, site)) {
		ret->flags = P2P_RULE_SIGNAL; // like a trampoline, it is returned to without a call
		return true;
	}
	return mips_signal_rule(&code, site, ret);
}

// n32's frames are like n64's.
static struct p2p_trace_machine machine_of(const struct mips_code *code)
{
	return (struct p2p_trace_machine){ .arch = code->saves_64_bits ? &mips_n64_arch
								       : &mips_o32_arch,
					   .preserved = MIPS_PRESERVED,
					   .step = mips_step,
					   .is_dead_end = mips_is_dead_end,
					   .traces_from_start = true,
					   .looks_like_start = mips_makes_frame };
}

// A trace takes code that switches stacks to have no frame, but the checking longjmp() has one.
static bool has_switched_stacks(const struct p2p_rule *traced)
{
	return p2p_value_equals(traced->cfa, p2p_value_is(MIPS_SP, 0)) && traced->saved_count &&
	       traced->saved[0].value.how == P2P_UNDEFINED;
}

static bool rule_from_code(const struct mips_code *code, const struct p2p_site *site,
			   struct p2p_rule *ret)
{
	const struct p2p_trace_machine machine = machine_of(code);
	const bool is_traced = !mips_is_amid_prologue(code, site) &&
			       p2p_trace_rule(&machine, site, &code->bytes, ret);

	return (is_traced && !has_switched_stacks(ret)) ||
	       mips_rule_from_prologue(code, site, ret) || is_traced;
}

// Hardware reports a delay slot as its branch, but an emulator may not.
static bool is_in_delay_slot(const struct mips_code *code, const struct p2p_site *site)
{
	return (site->flags & P2P_SITE_INTERRUPTED) &&
	       mips_transfer_at(code, site->address - 4).size == 8;
}

static bool fallback_rule(bool is_wide, const struct p2p_site *given, struct p2p_rule *ret)
{
	struct p2p_site site = *given;
	struct mips_code code;

	if (!open_code(is_wide, &site, &code))
		return false;
	if (is_in_delay_slot(&code, &site))
		site.address -= 4;
	if (mips_is_root(&code, &site))
		return true; // the zeroed rule: outermost

	return mips_stub_rule(&code, &site, ret) || mips_longjmp_rule(&code, &site, ret) ||
	       rule_from_code(&code, &site, ret);
}

static bool correct_cfi(bool is_wide, const struct p2p_site *given, struct p2p_rule *rule)
{
	struct p2p_site site = *given;
	struct mips_code code;

	if (!open_code(is_wide, &site, &code))
		return false;
	if (is_in_delay_slot(&code, &site))
		site.address -= 4;

	const struct p2p_trace_machine machine = machine_of(&code);
	return p2p_trace_correct_cfi(&machine, &site, &code.bytes, rule);
}

// Early in a system call, the kernel's own chain runs on to the user's pc.
static uint32_t repair_chain(const struct p2p_chain *chain)
{
	const unsigned kernel_bit = chain->addresses[0] > UINT32_MAX ? 63 : 31;
	uint32_t count = 1;

	if (!(chain->flags & P2P_CHAIN_KERNEL))
		return chain->count;
	while (count < chain->count && (chain->addresses[count] >> kernel_bit & 1))
		count++;
	return count;
}

static bool function_start(bool is_wide, const struct p2p_site *site, uint64_t *ret)
{
	struct p2p_rule rule = { 0 };
	struct p2p_stub stub;
	struct mips_code code;

	return open_code(is_wide, site, &code) &&
	       !mips_find_stub(site->image, site->address, &stub) &&
	       fallback_rule(is_wide, site, &rule) && rule.return_address.how != P2P_UNDEFINED &&
	       mips_function_start(&code, site, rule.return_address.how == P2P_AT, ret);
}

static bool function_end(bool is_wide, const struct p2p_site *site, uint64_t limit, uint64_t *ret)
{
	struct mips_code code;

	if (!open_code(is_wide, site, &code))
		return false;

	const struct p2p_trace_machine machine = machine_of(&code);
	return p2p_trace_end(&machine, &code.bytes, site->address, limit, ret);
}

static bool clone_result(const struct p2p_site *site, uint16_t *ret)
{
	struct mips_code code;

	*ret = MIPS_V0;
	return mips_open(site, &code) && p2p_clone_has_result(site, &code.bytes, MIPS_SYSCALL, 4);
}

#define DEFINE_HOOKS(width, is_wide)                                                         \
	static uint32_t call_target_##width(const struct p2p_site *caller,                   \
					    const struct p2p_site *callee)                   \
	{                                                                                    \
		return call_target(is_wide, caller, callee);                                 \
	}                                                                                    \
	static bool override_rule_##width(const struct p2p_site *site, struct p2p_rule *ret) \
	{                                                                                    \
		return override_rule(is_wide, site, ret);                                    \
	}                                                                                    \
	static bool fallback_rule_##width(const struct p2p_site *site, struct p2p_rule *ret) \
	{                                                                                    \
		return fallback_rule(is_wide, site, ret);                                    \
	}                                                                                    \
	static bool correct_cfi_##width(const struct p2p_site *site, struct p2p_rule *rule)  \
	{                                                                                    \
		return correct_cfi(is_wide, site, rule);                                     \
	}                                                                                    \
	static bool function_start_##width(const struct p2p_site *site, uint64_t *ret)       \
	{                                                                                    \
		return function_start(is_wide, site, ret);                                   \
	}                                                                                    \
	static bool function_end_##width(const struct p2p_site *site, uint64_t limit,        \
					 uint64_t *ret)                                      \
	{                                                                                    \
		return function_end(is_wide, site, limit, ret);                              \
	}

DEFINE_HOOKS(32, false)
DEFINE_HOOKS(64, true)

static const struct p2p_register registers[] = {
	{ 1, 1 }, { 2, 2 }, { 3, 3 },	   { 4, 4 },	   { 5, 5 },
	{ 6, 6 }, { 7, 7 }, P2P_SAME_8(8), P2P_SAME_8(16), P2P_SAME_8(24),
};

#define WITH_REGISTERS_OF(width)                                                             \
	.size = sizeof(struct p2p_arch), .needs_version = 3, .elf_machine = EM_MIPS,         \
	.insn_align = 4, .usual_call_size = 8, .register_count = P2P_LENGTH(registers),      \
	.registers = registers, .perf_pc = 0, .dwarf_sp = MIPS_SP, .dwarf_fp = MIPS_FP,      \
	.dwarf_ra = MIPS_RA, .call_size = call_size, .override_rule = override_rule_##width, \
	.fallback_rule = fallback_rule_##width, .repair_chain = repair_chain,                \
	.adjust_symbol = p2p_discard_marker_symbol, .find_stub = mips_find_stub,             \
	.clone_result = clone_result, .function_start = function_start_##width,              \
	.correct_cfi = correct_cfi_##width, .function_end = function_end_##width,            \
	.loses_frame_pointer = loses_frame_pointer, .call_target = call_target_##width

const struct p2p_arch mips_n64_arch = {
	WITH_REGISTERS_OF(64),
	.name = "mips64",
	.recorded_on = (const char *const[]){ "mips64*", NULL },
	.word_size = 8,
};

static const struct p2p_arch mips_n32_arch = {
	WITH_REGISTERS_OF(64),
	.name = "mipsn32",
	.recorded_on = (const char *const[]){ "mips64*", NULL },
	.word_size = 4,
	.slot_size = 8,
	.elf_flags_mask = EF_MIPS_ABI2,
	.elf_flags = EF_MIPS_ABI2,
};

const struct p2p_arch mips_o32_arch = {
	WITH_REGISTERS_OF(32),
	.name = "mips",
	.recorded_on = (const char *const[]){ "mips*", NULL },
	.word_size = 4,
	.elf_flags_mask = EF_MIPS_ABI2,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	static const struct p2p_arch *const all[] = { &mips_n64_arch, &mips_n32_arch,
						      &mips_o32_arch };

	return index < P2P_LENGTH(all) ? all[index] : NULL;
}
