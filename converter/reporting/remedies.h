// What would make broken stacks whole, by the runtime that they are in.
#pragma once

#include "reporting/statistics.h"

// The runtime whose processes have the most stacks with JIT code.
enum runtime remedy_jit_runtime(const struct statistics *statistics);
// NULL if none is known, or if it seems to have been applied already.
const char *remedy_for_broken_stacks(const struct statistics *statistics, enum unwind_end commonest,
				     bool has_dumps, bool can_use_chains);
// Whether the kernel would follow frame pointers in the code that was sampled most.
bool remedy_can_use_chains(const struct statistics *statistics, const struct p2p_arch *kernel_arch);
