// What the files of the LoongArch plugin share.
#pragma once

#include <perf2pprof/kit.h>

enum {
	LOONGARCH_ZERO = 0,
	LOONGARCH_RA = 1,
	LOONGARCH_SP = 3,
	LOONGARCH_A0 = 4,
	LOONGARCH_FP = 22,
};

bool loongarch_is_call(uint32_t insn);
// Whether the instruction at `address` lowers the stack pointer, as a prologue begins by doing.
bool loongarch_makes_frame(const struct p2p_code *code, uint64_t address);
// Whether another function begins at a return address, so that the call never returns.
bool loongarch_is_dead_end(const struct p2p_code *code, uint64_t address);
struct p2p_trace_step loongarch_step(struct p2p_trace *trace, const struct p2p_code *code,
				     uint64_t address);
