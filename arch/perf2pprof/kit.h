// The plugin kit: what the plugins of most machines have in common. Each header in kit/ explains
// its part.
//
//     code      checked reads of instructions       bits     their fields
//     calls     where a call starts                 chain    repairs to the kernel's callchains
//     sigframe  rules for signal trampolines        trace    rules from following the code
//     rule      stubs and frame records             clone    where threads begin
//     symbols   labels that name no function        tables   writing register tables
//
// A fallback_rule hook tries the surest way first: a known stub, then a trace, and last the
// machine's convention for frames, which the code may not follow.
//
// The kit is a static library, libperf2pprof-kit.a. A plugin holds its own hidden copy, so a built
// plugin does not depend on the kit's version. Initialize the kit's structs by naming their
// members, since they may gain optional ones.
#pragma once

#include <perf2pprof/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <perf2pprof/kit/bits.h>
#include <perf2pprof/kit/calls.h>
#include <perf2pprof/kit/chain.h>
#include <perf2pprof/kit/clone.h>
#include <perf2pprof/kit/code.h>
#include <perf2pprof/kit/rule.h>
#include <perf2pprof/kit/sigframe.h>
#include <perf2pprof/kit/symbols.h>
#include <perf2pprof/kit/tables.h>
#include <perf2pprof/kit/trace.h>

#ifdef __cplusplus
}
#endif
