// What the files of the Arm plugin share.
#pragma once

#include <perf2pprof/kit.h>

extern const struct p2p_arch aarch64_arch, arm_arch;

enum {
	AARCH64_FP = 29,
	AARCH64_LR = 30,
	AARCH64_SP = 31,
};

bool aarch64_is_call(uint32_t insn);
struct p2p_trace_step aarch64_step(struct p2p_trace *trace, const struct p2p_code *code,
				   uint64_t address);

enum {
	ARM_THUMB_FP = 7,
	ARM_FP = 11,
	ARM_IP = 12,
	ARM_SP = 13,
	ARM_LR = 14,
	ARM_PC = 15,
	ARM_MODE_THUMB = 1,
};

bool a32_is_call(uint32_t insn);
// The operand of an A32 instruction with an immediate.
uint32_t a32_immediate(uint32_t insn);
struct p2p_trace_step a32_step(struct p2p_trace *trace, const struct p2p_code *code,
			       uint64_t address);

// The size of the Thumb call that ends at `address`, or 0.
uint32_t thumb_call_size(const struct p2p_code *code, uint64_t address);
struct p2p_trace_step thumb_step(struct p2p_trace *trace, const struct p2p_code *code,
				 uint64_t address);

// The rule that .ARM.exidx gives for the body of the function at `address`.
bool exidx_rule(const struct p2p_image *image, uint64_t address, struct p2p_rule *ret);
bool exidx_function_start(const struct p2p_site *site, uint64_t *ret);
