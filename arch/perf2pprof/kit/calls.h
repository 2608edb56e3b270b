// Finding where a call starts, on machines whose instructions vary in size.
//
// Decoding backwards is ambiguous: the end of a long call may be a short one, and the end of the
// instruction before may look like a prefix. A wrong choice moves the frame by a few bytes, mostly
// within the same line.
#pragma once

#include <perf2pprof/kit/code.h>

// The size of the instruction at `address`, or 0 if there is none.
typedef unsigned p2p_instruction_size_fn(const struct p2p_code *code, uint64_t address);

// Bit N of `sizes` says that the N bytes before the site look like a call. Where several do, this
// decodes forwards to learn which is one.
uint32_t p2p_calls_choose_size(const struct p2p_code *code, const struct p2p_site *site,
			       uint32_t sizes, unsigned align, p2p_instruction_size_fn *size_at);
