// What the files of the ppc64 plugin share.
#pragma once

#include "common/trace.h"

enum {
	PPC_SP = 1,
	PPC_TOC = 2,
	PPC_FP = 31,
	PPC_LR = 65,
};

bool ppc_is_call(uint32_t insn);
struct trace_step ppc_step(struct trace *trace, const struct code *code, uint64_t address);
bool ppc_find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret);
