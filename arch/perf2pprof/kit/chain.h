// Repairing the callchains that a kernel makes on machines with a link register.
//
// A kernel follows frame records, and a function that has not yet made one is in none:
//
//     true stack      leaf  <-  caller  <-  its caller
//     found in        pc        link        the record that fp points to
//     kernel's chain  pc                    return address
//
// Once the leaf has made a call, the link register points into the leaf itself, so always adding it
// would invent frames. The leaf's rule tells the two cases apart. perf does the same in Linux's
// tools/perf/util/arm64-frame-pointer-unwind-support.c.
#pragma once

#include <perf2pprof/plugin.h>

// Whether the leaf's rule says that its return address is still in a register.
bool p2p_chain_leaf_returns_by_register(const struct p2p_chain *chain);
// Whether a return address lies in the leaf's own function, as a stale link register does.
bool p2p_chain_is_in_leaf(const struct p2p_chain *chain, uint64_t return_address);

// These return the new count.
uint32_t p2p_chain_drop(const struct p2p_chain *chain, uint32_t index);
// Makes the sampled link register the leaf's caller, if there is one and it is not there already.
uint32_t p2p_chain_insert_link(const struct p2p_chain *chain);
// A repair_chain hook for kernels that ignore the link register.
uint32_t p2p_chain_add_leaf_caller(const struct p2p_chain *chain);
