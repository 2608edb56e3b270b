// Building the rules that most machines have in common.
#pragma once

#include <perf2pprof/plugin.h>

static inline int32_t p2p_slot_size(const struct p2p_arch *arch)
{
	return arch->slot_size ? arch->slot_size : arch->word_size;
}

static inline struct p2p_value p2p_value_is(unsigned base, int32_t offset)
{
	return (struct p2p_value){ P2P_IS, (uint16_t)base, offset };
}

static inline struct p2p_value p2p_value_at(unsigned base, int32_t offset)
{
	return (struct p2p_value){ P2P_AT, (uint16_t)base, offset };
}

static inline bool p2p_value_equals(struct p2p_value a, struct p2p_value b)
{
	return a.how == b.how && a.base == b.base && a.offset == b.offset;
}

// Restates a stack slot relative to the CFA where it can, as CFI would.
static inline struct p2p_value p2p_value_from_cfa(struct p2p_value cfa, struct p2p_value value)
{
	if (cfa.how == P2P_IS && value.how == P2P_AT && value.base == cfa.base)
		return p2p_value_at(P2P_CFA, value.offset - cfa.offset);
	return value;
}

void p2p_rule_save(struct p2p_rule *rule, unsigned dwarf, struct p2p_value value);

// These return true, for a hook to pass on.

// For code that has pushed `pushed` bytes since the call, and has left the return address alone.
bool p2p_rule_for_stub(const struct p2p_arch *arch, int32_t pushed, struct p2p_rule *ret);
// For a frame record: the caller's frame pointer at `fp` + `offset`, then the return address.
//
//                         +-----------------+ <- taken for the CFA
//                         | return address  |
//     fp + offset ------> | caller's fp     | ---> the next record, higher up
//                         +-----------------+
//
// It is a guess: code without frame pointers keeps anything in that register.
bool p2p_rule_for_frame_record(const struct p2p_arch *arch, unsigned fp, int32_t offset,
			       struct p2p_rule *ret);
