// How to get from a frame to its caller, whether CFI or a plugin said so.
//
// Registers are named by slot: their index in the architecture's register table.
//
// That keeps the set of known registers in one word, however large DWARF's numbers are.
//
// A rule has three forms. struct p2p_rule is the plugins', and never changes. struct rule can also
// hold DWARF expressions. struct short_rule is the part that fits in a frame's slot.
#pragma once

#include <perf2pprof/plugin.h>

#include "base/cursor.h"

enum {
	SLOT_CFA = 0xfe,
	SLOT_NONE = 0xff
};

enum place_kind {
	PLACE_UNCHANGED,
	PLACE_UNDEFINED,
	PLACE_IS,	     // base + offset
	PLACE_AT,	     // in memory at base + offset
	PLACE_IS_EXPRESSION, // the same two, where `offset` bytes of DWARF give the sum
	PLACE_AT_EXPRESSION,
};

struct place {
	const uint8_t *expression;
	int32_t offset;
	uint16_t kind;
	uint8_t base;
	uint8_t target; // in rule.saved
};

// Only the first rule_size() bytes need exist.
struct rule {
	uint32_t flags; // P2P_RULE_*
	uint32_t saved_count;
	struct place cfa, return_address;
	struct place saved[P2P_MAX_REGISTERS];
};

static inline size_t rule_size(const struct rule *rule)
{
	return offsetof(struct rule, saved) + rule->saved_count * sizeof(struct place);
}

// SLOT_NONE if the architecture does not list the register.
uint8_t arch_slot(const struct p2p_arch *arch, uint64_t dwarf);

// False if what the plugin said is out of range.
bool rule_from_plugin(const struct p2p_arch *arch, const struct p2p_rule *stated, struct rule *ret);
// False if it needs an expression; those places become undefined.
bool rule_for_plugin(const struct p2p_arch *arch, const struct rule *rule, struct p2p_rule *ret);

// Nearly every rule needs only the stack pointer, frame pointer and return address.
enum {
	SHORT_VALID = 1 << 0, // otherwise the whole rule is needed
	SHORT_CFA_FROM_FP = 1 << 1,
	SHORT_RA_IN_LINK = 1 << 2, // otherwise at CFA + ra_offset
	SHORT_FP_SAVED = 1 << 3,   // at CFA + fp_offset
	SHORT_OUTERMOST = 1 << 4,
	SHORT_GUESS = 1 << 5,
};

struct short_rule {
	int32_t cfa_offset;
	int16_t ra_offset, fp_offset;
	uint8_t flags;
	uint16_t into_function; // for the trail; it has room here, and costs no other cache line
};

// Not SHORT_VALID if the rule needs more. What it says of other registers is dropped: if a later
// rule needs one, the walk starts again.
struct short_rule rule_shorten(const struct p2p_arch *arch, const struct rule *rule);
