// What the files of the ppc64 plugin share.
#pragma once

#include <perf2pprof/kit.h>

enum {
	PPC_SP = 1,
	PPC_TOC = 2,
	PPC_FP = 31,
	PPC_LR = 65,
};

bool ppc_is_call(uint32_t insn);
struct p2p_trace_step ppc_step(struct p2p_trace *trace, const struct p2p_code *code,
			       uint64_t address);
bool ppc_find_stub(const struct p2p_image *image, uint64_t address, struct p2p_stub *ret);
