// The steps that A32 and Thumb instructions have in common. A 32-bit Thumb instruction has its
// first half in the high bits of `insn`.
#pragma once

#include "common/trace.h"

struct trace_step arm_jump_to_register(unsigned reg, unsigned size);
struct trace_step arm_transfer_multiple(struct trace *trace, uint32_t insn);
struct trace_step arm_transfer_word(struct trace *trace, uint32_t insn, int64_t offset,
				    enum trace_indexing indexing);
// Ignores any instruction but vpush and vpop.
void arm_transfer_floats(struct trace *trace, uint32_t insn);

static inline enum trace_indexing arm_indexing(bool offset_first, bool write_back)
{
	return !offset_first ? TRACE_POST : write_back ? TRACE_PRE : TRACE_OFFSET;
}
