// The C library's clone, known by its symbol. Threads begin in it, and often it has no CFI.
#pragma once

#include <perf2pprof/kit/code.h>

// Whether `site` is the return address of a thread's first function. clone calls nothing else.
bool p2p_clone_is_caller(const struct p2p_site *site);
// Whether `site` is in clone, and so soon after the system call, which is the instruction `opcode`
// of `size` bytes, that its result is still in place.
bool p2p_clone_has_result(const struct p2p_site *site, const struct p2p_code *code, uint32_t opcode,
			  unsigned size);
