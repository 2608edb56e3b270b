// What the files of the RISC-V plugin share.
#pragma once

#include <perf2pprof/kit.h>

enum {
	RISCV_ZERO = 0,
	RISCV_RA = 1,
	RISCV_SP = 2,
	RISCV_T0 = 5, // the link register of millicode, such as __riscv_save_0
	RISCV_T1 = 6, // for tail calls and stubs
	RISCV_FP = 8,
};

unsigned riscv_size_at(const struct p2p_code *code, uint64_t address);
// Whether a call of `size` bytes is at `address`.
bool riscv_is_call(const struct p2p_code *code, uint64_t address, unsigned size);
struct p2p_trace_step riscv_step(struct p2p_trace *trace, const struct p2p_code *code,
				 uint64_t address);
