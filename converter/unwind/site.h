// Everything that unwinding needs to know about one place in a binary, worked out once.
//
// A site's rule is the first of these that there is:
//
//     1. "outermost", where one of Go's stacks begins
//     2. the plugin's override_rule, for signal trampolines and other places where CFI is wrong
//     3. CFI from .eh_frame, or else from .debug_frame, as the plugin's correct_cfi leaves it
//     4. "outermost", in start-up code without CFI
//     5. the plugin's fallback_rule, which may be a guess
//
// The choice is made for each address, not for each binary: a table may exist and have gaps.
#pragma once

#include "base/interner.h"
#include "binary/binary.h"
#include "unwind/rule.h"

// The key of the cache, so it has no padding.
struct site_query {
	const struct p2p_arch *arch;
	struct binary *binary;	 // NULL for code without a file
	struct elf_addr address; // the pc, or the return address itself; without a file, virtual
	uint32_t mode;
	uint32_t is_interrupted;
};

struct site {
	struct p2p_site for_plugin; // without a file, many addresses share it, and its own is 0
	struct binary *binary;	    // NULL for code without a file
	const struct rule *rule;    // NULL if nothing is known
	const struct rule *disputed_cfi; // what `rule` corrects, or NULL
	struct short_rule short_rule;
	uint8_t step_back;    // from a return address to its call; 0 if there is no call
	uint8_t clone_result; // the slot that is zero in a new thread, which has no caller; or none
	bool rule_is_from_cfi;
	bool could_be_caller; // a call precedes it, or it is a signal trampoline, or we cannot tell
	bool is_entered_by_return; // a return address that is the start of a function

	// Few sites are asked these.
	bool has_sought_fallback, has_sought_instruction, has_sought_caller;
	struct p2p_instruction instruction;
	const struct rule *fallback;
	struct elf_addr only_caller; // at a function's start; 0 if there may be several
};

// A zeroed cache is empty. Not thread-safe.
struct site_cache {
	INTERNER_OF(struct site) sites; // by struct site_query; without a file, by the answers
	struct interner rules;		// each distinct rule, which many sites share
};

static inline bool instruction_is_valid(struct p2p_instruction stated)
{
	return stated.flow >= P2P_FLOW_NEXT && stated.flow <= P2P_FLOW_RETURN && stated.size &&
	       stated.size <= P2P_MAX_CALL_SIZE;
}

// NULL when memory ran out.
struct site *site_cache_get(struct site_cache *cache, const struct site_query *query);
// The plugin's rule for when the site's CFI needs a register that has been lost, or NULL.
const struct rule *site_fallback(struct site_cache *cache, const struct p2p_arch *arch,
				 struct site *site);
// Whether the return address is surely where the rule says, so that a zero there marks a root.
bool site_trusts_zero(struct site_cache *cache, const struct p2p_arch *arch, struct site *site);
// What the instruction at an interrupted site does. Its flow is 0 if that is unknown.
struct p2p_instruction site_instruction(const struct p2p_arch *arch, struct site *site);
// The return address of the only call that can lead to the function of `site`, or 0.
struct elf_addr site_only_caller(struct site_cache *cache, const struct p2p_arch *arch,
				 const struct site *site);
size_t site_cache_memory(const struct site_cache *cache);
void site_cache_release(struct site_cache *cache);
