#include <perf2pprof/kit/sigframe.h>

#include <perf2pprof/kit/rule.h>

static bool is_at(const struct p2p_sigframe_trampoline *trampoline, const struct p2p_code *code,
		  uint64_t address)
{
	for (const struct p2p_sigframe_instruction *it = trampoline->instructions; it->size; it++) {
		if (p2p_code_number(code, address, it->size) != it->value)
			return false;
		address += it->size;
	}
	return true;
}

// The instruction of `trampoline` that the site stands on, or NULL. A handler returns only to the
// first, but a sample may fall on any.
static const struct p2p_sigframe_instruction *
locate(const struct p2p_sigframe_trampoline *trampoline, const struct p2p_code *code,
       const struct p2p_site *site)
{
	const struct p2p_sigframe_instruction *it = trampoline->instructions;
	uint64_t start = site->address;

	if (!(site->flags & P2P_SITE_INTERRUPTED))
		return is_at(trampoline, code, start) ? it : NULL;
	for (; it->size; start -= it->size, it++)
		if (is_at(trampoline, code, start))
			return it;
	// During the system call the pc is past the end. If CFI covers that address, it is taken
	// for the start of the next function instead.
	return !(site->flags & P2P_SITE_HAS_CFI) && is_at(trampoline, code, start) ? it - 1 : NULL;
}

bool p2p_sigframe_rule(const struct p2p_arch *arch, const struct p2p_site *site,
		       const struct p2p_code *code, const struct p2p_sigframe *frame,
		       struct p2p_rule *ret)
{
	const struct p2p_sigframe_trampoline *trampoline = frame->trampolines;
	const struct p2p_sigframe_instruction *found = NULL;

	for (; !found && trampoline->instructions[0].size; trampoline++)
		found = locate(trampoline, code, site);
	if (!found)
		return false;

	ret->flags = P2P_RULE_SIGNAL;
	for (size_t i = 0; i < frame->context_length; i++) {
		unsigned dwarf = frame->context[i];
		struct p2p_value slot = p2p_value_at(
			arch->dwarf_sp, found->context_offset + (int32_t)i * p2p_slot_size(arch));

		if (dwarf == P2P_SIGFRAME_PC)
			ret->return_address = slot;
		else if (dwarf != P2P_NONE)
			p2p_rule_save(ret, dwarf, slot);
		if (dwarf == arch->dwarf_sp)
			ret->cfa = slot;
	}
	return true;
}
