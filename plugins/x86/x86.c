// x86_64 and i386. Register numbers: the psABIs, and Linux's arch/x86/include/uapi/asm/perf_regs.h.
//
// A call pushes the return address, and a function with a frame pointer pushes that next:
//
//     [bp + word]  return address
//     [bp]         caller's bp
//
// The kernel follows these records (arch/x86/events/core.c), so its chain lacks the direct caller
// in a prologue, an epilogue or a leaf without a frame. That caller is on the stack, which such a
// sample does not have. Hence there is no repair_chain.
#include "x86.h"

#include <elf.h>

// Linux's struct sigcontext, from the first general register.
static const uint16_t context_64[] = {
	8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, P2P_SIGFRAME_PC
};
static const uint16_t context_32[] = {
	7, 6, 5, 4, 3, 2, 1, 0, P2P_NONE, P2P_NONE, P2P_SIGFRAME_PC
};

// At rt_sigreturn, by distance from the stack pointer:
//
//             ucontext  first register  bp   sp   pc
//     x86_64  0         40 (r8)         120  160  168
//     i386    140       176 (edi)       184  188  216
//
// An i386 handler without SA_SIGINFO gets a smaller frame, and its trampoline first pops the
// signal's number.
static const struct p2p_sigframe_trampoline trampolines_64[] = {
	{ { { 0x0fc0c748, 7, 40 }, { 0x050f, 2, 40 } } }, // mov $15,%rax; syscall
	{ { { 0x0fb8, 5, 40 }, { 0x050f, 2, 40 } } },	  // mov $15,%eax; syscall
	{ { { 0 } } },
};

static const struct p2p_sigframe_trampoline trampolines_32[] = {
	{ { { 0xadb8, 5, 176 }, { 0x80cd, 2, 176 } } },		       // mov $173,%eax; int $0x80
	{ { { 0x58, 1, 20 }, { 0x77b8, 5, 16 }, { 0x80cd, 2, 16 } } }, // pop; mov $119,%eax; int
	{ { { 0 } } },
};

static const struct p2p_sigframe sigframe_64 = { trampolines_64, context_64,
						 P2P_LENGTH(context_64) };
static const struct p2p_sigframe sigframe_32 = { trampolines_32, context_32,
						 P2P_LENGTH(context_32) };

static bool override_rule(const struct p2p_arch *arch, const struct p2p_site *site,
			  struct p2p_rule *ret)
{
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_sigframe_rule(arch, site, &code,
				 arch->word_size == 8 ? &sigframe_64 : &sigframe_32, ret);
}

static bool fallback_rule(const struct p2p_arch *arch, const struct p2p_site *site,
			  struct p2p_rule *ret)
{
	struct x86_stub stub;

	if (x86_find_stub(arch, site->image, p2p_site_inside(site), &stub))
		return p2p_rule_for_stub(arch, stub.pushed, ret);
	if (x86_clone_part(arch, site) == X86_CLONE_CHILD || p2p_clone_is_caller(site))
		return true; // the zeroed rule: outermost
	return x86_trace_rule(arch, site, ret) ||
	       p2p_rule_for_frame_record(arch, arch->dwarf_fp, 0, ret);
}

static bool find_stub(const struct p2p_arch *arch, const struct p2p_image *image, uint64_t address,
		      struct p2p_stub *ret)
{
	struct x86_stub found;

	if (!x86_find_stub(arch, image, address, &found))
		return false;
	*ret = found.stub;
	return true;
}

static bool clone_result(const struct p2p_arch *arch, const struct p2p_site *site, uint16_t *ret)
{
	struct p2p_code code;

	*ret = 0; // ax
	if (x86_clone_part(arch, site) == X86_CLONE_BOTH)
		return true;
	// On i386, glibc's clone has another shape.
	return arch->word_size == 4 && p2p_code_open(site->image, site->address, &code) &&
	       p2p_clone_has_result(site, &code, 0x80cd, 2); // int $0x80
}

// Hooks are not told their descriptor, so each width gets its own.
#define DEFINE_HOOKS(width, arch)                                                            \
	static uint32_t call_size_##width(const struct p2p_site *site)                       \
	{                                                                                    \
		return x86_call_size(arch, site);                                            \
	}                                                                                    \
	static bool override_rule_##width(const struct p2p_site *site, struct p2p_rule *ret) \
	{                                                                                    \
		return override_rule(arch, site, ret);                                       \
	}                                                                                    \
	static bool fallback_rule_##width(const struct p2p_site *site, struct p2p_rule *ret) \
	{                                                                                    \
		return fallback_rule(arch, site, ret);                                       \
	}                                                                                    \
	static bool find_stub_##width(const struct p2p_image *image, uint64_t address,       \
				      struct p2p_stub *ret)                                  \
	{                                                                                    \
		return find_stub(arch, image, address, ret);                                 \
	}                                                                                    \
	static bool decode_##width(const struct p2p_site *site, struct p2p_decoded *ret)     \
	{                                                                                    \
		return x86_decode_flow(arch, site, ret);                                     \
	}                                                                                    \
	static bool instruction_at_##width(const struct p2p_site *site,                      \
					   struct p2p_instruction *ret)                      \
	{                                                                                    \
		return x86_instruction_at(arch, site, ret);                                  \
	}                                                                                    \
	static bool function_end_##width(const struct p2p_site *site, uint64_t limit,        \
					 uint64_t *ret)                                      \
	{                                                                                    \
		return x86_function_end(arch, site, limit, ret);                             \
	}                                                                                    \
	static bool correct_cfi_##width(const struct p2p_site *site, struct p2p_rule *rule)  \
	{                                                                                    \
		return x86_correct_cfi(arch, site, rule);                                    \
	}                                                                                    \
	static bool clone_result_##width(const struct p2p_site *site, uint16_t *ret)         \
	{                                                                                    \
		return clone_result(arch, site, ret);                                        \
	}

DEFINE_HOOKS(64, &x86_64_arch)
DEFINE_HOOKS(32, &i386_arch)

// Each table ends with the pc, which the CFI of a PLT reads. Pairs are perf's bit, then DWARF's
// number. The two widths share the bits but not the numbers.
static const struct p2p_register registers_64[] = {
	{ 0, 0 },   { 1, 3 },	{ 2, 2 },   { 3, 1 },	{ 4, 4 },   { 5, 5 },
	{ 6, 6 },   { 7, 7 },	{ 16, 8 },  { 17, 9 },	{ 18, 10 }, { 19, 11 },
	{ 20, 12 }, { 21, 13 }, { 22, 14 }, { 23, 15 }, { 8, 16 },
};

static const struct p2p_register registers_32[] = {
	{ 0, 0 }, { 1, 3 }, { 2, 1 }, { 3, 2 }, { 4, 6 }, { 5, 7 }, { 6, 5 }, { 7, 4 }, { 8, 8 },
};

const struct p2p_arch x86_64_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "x86_64",
	.recorded_on = (const char *const[]){ "x86_64", "x86", "amd64", NULL },
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.insn_align = 1,
	.register_count = P2P_LENGTH(registers_64),
	.registers = registers_64,
	.perf_pc = 8,
	.dwarf_sp = 7,
	.dwarf_fp = 6,
	.dwarf_ra = P2P_NONE,
	.flags = P2P_ARCH_USER_CHAINS,
	.call_size = call_size_64,
	.override_rule = override_rule_64,
	.fallback_rule = fallback_rule_64,
	.find_stub = find_stub_64,
	.instruction_at = instruction_at_64,
	.decode = decode_64,
	.clone_result = clone_result_64,
	.only_caller = x86_64_only_caller,
	.function_end = function_end_64,
	.correct_cfi = correct_cfi_64,
};

const struct p2p_arch i386_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "i386",
	.recorded_on = (const char *const[]){ "i386", "i486", "i586", "i686", "x86_64", "x86",
					      "amd64", NULL },
	.elf_machine = EM_386,
	.word_size = 4,
	.insn_align = 1,
	.register_count = P2P_LENGTH(registers_32),
	.registers = registers_32,
	.perf_pc = 8,
	.dwarf_sp = 4,
	.dwarf_fp = 5,
	.dwarf_ra = P2P_NONE,
	.flags = P2P_ARCH_USER_CHAINS,
	.call_size = call_size_32,
	.override_rule = override_rule_32,
	.fallback_rule = fallback_rule_32,
	.find_stub = find_stub_32,
	.instruction_at = instruction_at_32,
	.decode = decode_32,
	.clone_result = clone_result_32,
	.function_end = function_end_32,
	.correct_cfi = correct_cfi_32,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &x86_64_arch : index == 1 ? &i386_arch : NULL;
}
