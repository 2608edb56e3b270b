// IBM Z. Register numbers: the s390x ELF ABI, and Linux's arch/s390/include/uapi/asm/perf_regs.h.
//
// A function saves registers in its caller's frame, in an area that the CFA lies above:
//
//                  +------------------+ <- CFA: r15 on entry + 160
//                  | r15              |  + 120
//                  | r14, the return  |  + 112
//                  | back chain       | <--+  r15 on entry
//                  +------------------+    |
//                  | locals           |    |
//                  | callees' area    |    |
//     r15 -------> | back chain       | ---+  only with -mbackchain
//
// The kernel's walk needs the back chain (arch/s390/kernel/stacktrace.c).
#include "s390.h"

#include <elf.h>

enum {
	PLT_ENTRY_SIZE = 32,
};

static const struct p2p_arch s390x_arch;

static uint32_t call_size(const struct p2p_site *site)
{
	struct p2p_code code;
	uint32_t sizes = 0;

	if (!p2p_code_open(site->image, site->address - 1, &code))
		return 0;
	for (unsigned size = 2; size <= 6; size += 2)
		if (s390_size_at(&code, site->address - size) == size &&
		    s390_is_call(&code, site->address - size))
			sizes |= 1U << size;
	return p2p_calls_choose_size(&code, site, sizes, 2, s390_size_at);
}

#define FLOATS_4(n) S390_FLOAT(n), S390_FLOAT((n) + 1), S390_FLOAT((n) + 2), S390_FLOAT((n) + 3)
#define SKIP_3 P2P_NONE, P2P_NONE, P2P_NONE

// For rt_sigreturn the ucontext is 296 bytes above the stack pointer, the pc 344, and r0 352.
static bool override_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	// Access registers and the float control word lie between the general and float registers.
	static const uint16_t context[] = {
		P2P_SIGFRAME_PC, P2P_SIGFRAME_8(0), P2P_SIGFRAME_8(8), SKIP_3,	    SKIP_3,
		SKIP_3,		 FLOATS_4(0),	    FLOATS_4(4),       FLOATS_4(8), FLOATS_4(12)
	};
	static const struct p2p_sigframe_trampoline trampolines[] = {
		{ { { 0x0aad, 2, 344 } } }, // svc 173
		{ { { 0x0a77, 2, 184 } } }, // svc 119
		{ { { 0 } } },
	};
	static const struct p2p_sigframe frame = { trampolines, context, P2P_LENGTH(context) };
	struct p2p_code code;

	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_sigframe_rule(&s390x_arch, site, &code, &frame, ret);
}

static bool clone_result(const struct p2p_site *site, uint16_t *ret)
{
	struct p2p_code code;

	*ret = 2; // r2
	return p2p_code_open(site->image, site->address, &code) &&
	       p2p_clone_has_result(site, &code, 0x0a78, 2); // svc 120
}

// stmg %rN,%r15,OFFSET(%r15)
static bool looks_like_start(const struct p2p_code *code, uint64_t address)
{
	return (p2p_code_number(code, address, 6) & 0xff0ff000ffff) == 0xeb0ff0000024;
}

static const struct p2p_trace_machine machine = {
	.arch = &s390x_arch,
	.preserved = P2P_TRACE_RANGE(6, 13),
	.step = s390_step,
	.traces_from_start = true,
	.looks_like_start = looks_like_start,
};

static bool fallback_rule(const struct p2p_site *site, struct p2p_rule *ret)
{
	struct p2p_code code;

	if (p2p_clone_is_caller(site))
		return true; // the zeroed rule: outermost
	if (p2p_code_open_plt(site->image, p2p_site_inside(site), &code))
		return p2p_rule_for_stub(&s390x_arch, 0, ret);
	if (p2p_code_open(site->image, p2p_site_inside(site), &code) &&
	    p2p_trace_rule(&machine, site, &code, ret))
		return true;

	// The back chain, which -mbackchain keeps, is the caller's stack pointer itself.
	ret->flags = P2P_RULE_GUESS;
	ret->cfa = p2p_value_at(S390_SP, 0);
	ret->return_address = p2p_value_at(P2P_CFA, S390_RA_SLOT);
	p2p_rule_save(ret, S390_SP, p2p_value_is(P2P_CFA, 0));
	return true;
}

// Where gcc keeps r15 in a float register, its CFI may free the frame before the code does.
static bool may_be_freed_early(const struct p2p_rule *rule)
{
	for (uint32_t i = 0; i < rule->saved_count; i++)
		if (rule->saved[i].dwarf == S390_SP && rule->saved[i].value.how == P2P_IS)
			return p2p_value_equals(rule->cfa,
						p2p_value_is(S390_SP, S390_SAVE_AREA_SIZE));
	return false;
}

static bool correct_cfi(const struct p2p_site *site, struct p2p_rule *rule)
{
	struct p2p_code code;

	if (!p2p_code_open(site->image, site->address, &code))
		return false;
	if (!may_be_freed_early(rule))
		return p2p_trace_correct_cfi(&machine, site, &code, rule);
	*rule = (struct p2p_rule){ 0 };
	return p2p_trace_rule(&machine, site, &code, rule) && rule->cfa.base == S390_SP;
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

// An entry begins with "larl %r1,SLOT".
static bool find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret)
{
	struct p2p_code plt;

	if (!p2p_code_open_plt(image, address, &plt))
		return false;

	uint64_t start = p2p_code_entry_start(&plt, address, PLT_ENTRY_SIZE);
	if (p2p_code_u16(&plt, start) == 0xc010) {
		ret->kind = P2P_STUB_SLOT;
		ret->target =
			p2p_displace(start, 2 * p2p_sign_extend(p2p_code_u32(&plt, start + 2), 32));
	}
	return true;
}

// A function that makes no calls may keep general registers, even r15, in float registers.
// perf records those as bits 16 to 31, but the values are often stale, so they are not used: r15
// follows from the CFA. Signal frames do have the true ones.
// clang-format off
#define FLOAT(n) { P2P_NONE, S390_FLOAT(n) }
// clang-format on

static const struct p2p_register registers[] = {
	P2P_SAME_8(0), P2P_SAME_8(8), FLOAT(0),	 FLOAT(1),  FLOAT(2),  FLOAT(3),
	FLOAT(4),      FLOAT(5),      FLOAT(6),	 FLOAT(7),  FLOAT(8),  FLOAT(9),
	FLOAT(10),     FLOAT(11),     FLOAT(12), FLOAT(13), FLOAT(14), FLOAT(15),
};

static const struct p2p_arch s390x_arch = {
	.size = sizeof(struct p2p_arch),
	.needs_version = 1,
	.name = "s390x",
	.recorded_on = (const char *const[]){ "s390*", NULL },
	.elf_machine = EM_S390,
	.word_size = 8,
	.insn_align = 2,
	.register_count = P2P_LENGTH(registers),
	.registers = registers,
	.perf_pc = 33,
	.dwarf_sp = S390_SP,
	.dwarf_fp = S390_FP,
	.dwarf_ra = S390_RA,
	.sp_from_cfa = -S390_SAVE_AREA_SIZE,
	.call_size = call_size,
	.override_rule = override_rule,
	.clone_result = clone_result,
	.fallback_rule = fallback_rule,
	.repair_chain = p2p_chain_add_leaf_caller,
	.find_stub = find_stub,
	.function_end = function_end,
	.decode = decode,
	.correct_cfi = correct_cfi,
};

const struct p2p_arch *p2p_plugin_v1(uint32_t index)
{
	return index == 0 ? &s390x_arch : NULL;
}
