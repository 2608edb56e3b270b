// Unwinds the user stack of a sample from its registers and stack dump.
#pragma once

#include "perfdata/sample.h"
#include "unwind/stack.h"

// Reads the user register that perf numbers `perf_index`; false if it was not recorded.
bool sample_register(const struct sample *sample, unsigned perf_index, uint64_t *ret);
// The same for a DWARF number.
bool sample_dwarf_register(const struct sample *sample, const struct p2p_arch *arch, unsigned dwarf,
			   uint64_t *ret);

// Pushes the sampled pc and its callers.
enum unwind_end dump_walk(struct stack *stack, const struct sample *sample,
			  const struct p2p_arch *arch);
