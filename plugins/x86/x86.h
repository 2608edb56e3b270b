// What the files of the x86 plugin share. Each function serves both widths.
#pragma once

#include <Zydis/Zydis.h>

#include <perf2pprof/kit.h>

extern const struct p2p_arch x86_64_arch, i386_arch;

struct x86_instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool x86_decode(const struct p2p_arch *arch, const struct p2p_code *code, uint64_t address,
		struct x86_instruction *ret);
// Faster, since it leaves out the operands.
bool x86_decode_brief(const struct p2p_arch *arch, const struct p2p_code *code, uint64_t address,
		      ZydisDecodedInstruction *ret);
bool x86_is_trap(ZydisMnemonic mnemonic);
// The size of the instruction at `address`, or 0 if there is none.
unsigned x86_size_at(const struct p2p_arch *arch, const struct p2p_code *code, uint64_t address);

bool x86_instruction_at(const struct p2p_arch *arch, const struct p2p_site *site,
			struct p2p_instruction *ret);

bool x86_decode_flow(const struct p2p_arch *arch, const struct p2p_site *site,
		     struct p2p_decoded *ret);

enum x86_clone_part {
	X86_NOT_CLONE,
	X86_CLONE_BOTH,	 // the old thread and the new one both pass here
	X86_CLONE_CHILD, // only the new one does
};

enum x86_clone_part x86_clone_part(const struct p2p_arch *arch, const struct p2p_site *site);

uint32_t x86_call_size(const struct p2p_arch *arch, const struct p2p_site *site);
// Not for i386, which can also name a function by its distance from the GOT.
bool x86_64_only_caller(const struct p2p_site *site, uint64_t *ret);
// These two are for struct p2p_trace_machine.
bool x86_is_dead_end(const struct p2p_code *code, uint64_t address);
int32_t x86_callee_pops(const struct p2p_arch *arch, const struct p2p_image *image,
			const struct p2p_code *code, uint64_t address);
bool x86_trace_rule(const struct p2p_arch *arch, const struct p2p_site *site, struct p2p_rule *ret);
bool x86_correct_cfi(const struct p2p_arch *arch, const struct p2p_site *site,
		     struct p2p_rule *rule);
bool x86_function_end(const struct p2p_arch *arch, const struct p2p_site *site, uint64_t limit,
		      uint64_t *ret);

struct x86_stub {
	struct p2p_stub stub;
	int32_t pushed; // bytes, between the call and the address that was asked about
};

bool x86_find_stub(const struct p2p_arch *arch, const struct p2p_image *image, uint64_t address,
		   struct x86_stub *ret);
