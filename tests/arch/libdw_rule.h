// libdw's reading of call frame information, as an oracle.
#pragma once

#include <elfutils/libdw.h>
#include <perf2pprof/plugin.h>

enum answer {
	ANSWER_NONE,
	ANSWER_RULE,
	ANSWER_EXPRESSION, // more than a rule can say
};

// `cfi` may be NULL.
enum answer libdw_rule(Dwarf_CFI *cfi, const struct p2p_arch *arch, uint64_t address,
		       struct p2p_rule *ret);
