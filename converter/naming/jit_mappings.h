// The mappings in which the profile shows JIT code.
//
// Those of the recording will not do: the kernel reports each mprotect() as a new one, and pprof
// makes a node of each mapping's unnamed code. So a process gets one, "[jit PID]", that spans all
// its code. Since an address of a mapping is one Location, the second function that has lain at an
// address goes in "[jit PID #2]", and so on.
#pragma once

#include "naming/sources.h"
#include "profile/profile.h"

// Fills in the `jit_mappings` of the sources, which have been looked up. False when memory ran out.
MUST_USE bool jit_mappings_assign(struct source_set *set, struct profile *profile);
