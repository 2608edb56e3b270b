// The steps that A32 and Thumb instructions have in common. A 32-bit Thumb instruction has its
// first half in the high bits of `insn`.
#pragma once

#include <perf2pprof/kit.h>

struct p2p_trace_step arm_jump_to_register(unsigned reg, unsigned size);
struct p2p_trace_step arm_transfer_multiple(struct p2p_trace *trace, uint32_t insn);
struct p2p_trace_step arm_transfer_word(struct p2p_trace *trace, uint32_t insn, int64_t offset,
					enum p2p_trace_indexing indexing);
// Ignores any instruction but vpush and vpop.
void arm_transfer_floats(struct p2p_trace *trace, uint32_t insn);

static inline enum p2p_trace_indexing arm_indexing(bool offset_first, bool write_back)
{
	return !offset_first ? P2P_TRACE_POST : write_back ? P2P_TRACE_PRE : P2P_TRACE_OFFSET;
}
