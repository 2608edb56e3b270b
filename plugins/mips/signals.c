// A signal frame is 24 unused bytes, then for rt_sigreturn a siginfo of 128 and the head of a
// ucontext, and then a sigcontext (Linux's arch/mips/kernel/signal*.c and uapi/asm/sigcontext.h).
// Each trampoline is "li v0,NUMBER; syscall", and the number tells the ABI.
#include "mips.h"

// clang-format off
#define TRAMPOLINE(number, offset) \
	{ { { 0x24020000 + (number), 4, offset }, { MIPS_SYSCALL, 4, offset } } }

// n64 and n32: 32 registers, 32 floating-point registers, 8 words of products, and the pc
static const uint16_t words[] = {
	P2P_NONE, 1, 2, 3, 4, 5, 6, 7,
	P2P_SIGFRAME_8(8), P2P_SIGFRAME_8(16), P2P_SIGFRAME_8(24),
	[32 ... 71] = P2P_NONE,
	P2P_SIGFRAME_PC,
};
static const struct p2p_sigframe_trampoline wide_trampolines[] = {
	TRAMPOLINE(5211, 192),
	TRAMPOLINE(6211, 176),
	{ { { 0 } } },
};

// o32: 8 unused bytes, the pc, and 32 registers. Each takes 8 bytes, of which the low half counts.
// The table is for big-endian code; little-endian code starts at its second entry.
#define HALF(n) n, P2P_NONE
#define HALVES_4(n) HALF(n), HALF((n) + 1), HALF((n) + 2), HALF((n) + 3)
static const uint16_t halves[] = {
	P2P_NONE, HALF(P2P_SIGFRAME_PC),
	HALF(P2P_NONE), HALF(1), HALF(2), HALF(3),
	HALVES_4(4), HALVES_4(8), HALVES_4(12), HALVES_4(16),
	HALVES_4(20), HALVES_4(24), HALVES_4(28),
};
// In the vDSO the end of the first is the start of the second, and is far more often sampled.
static const struct p2p_sigframe_trampoline o32_trampolines[] = {
	TRAMPOLINE(4193, 176 + 8),
	TRAMPOLINE(4119, 24 + 8),
	{ { { 0 } } },
};
// clang-format on

bool mips_signal_rule(const struct mips_code *code, const struct p2p_site *site,
		      struct p2p_rule *ret)
{
	const struct p2p_sigframe wide = { .trampolines = wide_trampolines,
					   .context = words,
					   .context_length = P2P_LENGTH(words) };
	const struct p2p_sigframe o32 = { .trampolines = o32_trampolines,
					  .context = halves + !code->bytes.big_endian,
					  .context_length = P2P_LENGTH(halves) - 1 };

	return p2p_sigframe_rule(&mips_n64_arch, site, &code->bytes, &wide, ret) ||
	       p2p_sigframe_rule(&mips_o32_arch, site, &code->bytes, &o32, ret);
}
