// The descriptor's registers and the plugin's rules, against CFI.
#include "plugin_check/trial.h"

enum {
	MAX_TRIED_INSTRUCTIONS = 1 << 15, // a rule may cost a trace of thousands
	RULE_TEXT_SIZE = 96,
	VALUE_TEXT_SIZE = 24,
};

// In terms of a register, where the CFA is.
static struct p2p_value resolve(const struct p2p_rule *rule, struct p2p_value value)
{
	if (value.how == P2P_UNDEFINED || value.base != P2P_CFA || rule->cfa.how != P2P_IS)
		return value;
	return (struct p2p_value){ value.how, rule->cfa.base,
				   (int32_t)((uint32_t)value.offset + (uint32_t)rule->cfa.offset) };
}

static struct p2p_value saved_value(const struct p2p_rule *rule, uint16_t dwarf)
{
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		if (rule->saved[i].dwarf == dwarf)
			return resolve(rule, rule->saved[i].value);
	}
	return (struct p2p_value){ P2P_IS, dwarf, 0 };
}

static const char *format_value(struct p2p_value value, char text[VALUE_TEXT_SIZE])
{
	if (value.how == P2P_UNDEFINED)
		return "lost";
	snprintf(text, VALUE_TEXT_SIZE, value.how == P2P_AT ? "[r%u%+d]" : "r%u%+d", value.base,
		 value.offset);
	return text;
}

static const char *format_rule(const struct p2p_arch *arch, const struct p2p_rule *rule,
			       char text[RULE_TEXT_SIZE])
{
	char values[3][VALUE_TEXT_SIZE];

	snprintf(text, RULE_TEXT_SIZE, "cfa=%s ra=%s fp=%s", format_value(rule->cfa, values[0]),
		 format_value(resolve(rule, rule->return_address), values[1]),
		 format_value(saved_value(rule, arch->dwarf_fp), values[2]));
	return text;
}

// A value may rightly be both in its register and on the stack, but not in two slots.
static bool are_other_slots(struct p2p_value a, struct p2p_value b)
{
	return a.how == P2P_AT && b.how == P2P_AT && a.base == b.base && a.offset != b.offset;
}

// A CFA from the frame pointer and one from the stack pointer may both be right.
static bool can_compare(const struct p2p_arch *arch, const struct p2p_rule *a,
			const struct p2p_rule *b)
{
	return a->cfa.how == P2P_IS && b->cfa.how == P2P_IS &&
	       !((a->flags | b->flags) & P2P_RULE_SIGNAL) &&
	       (a->cfa.base == arch->dwarf_sp) == (b->cfa.base == arch->dwarf_sp);
}

// A frame record need not be at the top of its frame, so its CFA is only a lower bound.
static bool differs(const struct p2p_arch *arch, const struct p2p_rule *own,
		    const struct p2p_rule *cfi)
{
	return own->cfa.base != cfi->cfa.base ||
	       (own->cfa.base == arch->dwarf_sp && own->cfa.offset != cfi->cfa.offset) ||
	       are_other_slots(resolve(own, own->return_address),
			       resolve(cfi, cfi->return_address)) ||
	       are_other_slots(saved_value(own, arch->dwarf_fp), saved_value(cfi, arch->dwarf_fp));
}

static void explain(struct trial *trial, enum finding finding, uint64_t address,
		    const struct p2p_rule *own, const struct p2p_rule *cfi)
{
	char own_text[RULE_TEXT_SIZE], cfi_text[RULE_TEXT_SIZE];

	findings_explain(&trial->findings, finding, address, "%s, not %s",
			 format_rule(trial->arch, own, own_text),
			 format_rule(trial->arch, cfi, cfi_text));
}

// Compilers' CFI is right at calls, so that is where a correction is suspect.
static void try_correction(struct trial *trial, const struct p2p_rule *cfi,
			   const struct p2p_site *site)
{
	const struct p2p_arch *arch = trial->arch;
	struct p2p_rule corrected = *cfi;
	struct rule checked;

	if (!arch->correct_cfi || (cfi->flags & P2P_RULE_SIGNAL) ||
	    !arch->correct_cfi(site, &corrected))
		return;
	if (!rule_from_plugin(arch, &corrected, &checked))
		findings_note(&trial->findings, FOUND_BAD_RULE, site->address);
	else if (!(site->flags & P2P_SITE_INTERRUPTED) && can_compare(arch, &corrected, cfi) &&
		 differs(arch, &corrected, cfi))
		explain(trial, FOUND_CORRECTED_RETURN, site->address, &corrected, cfi);
}

// The plugin's rule is the one that would be used if there were no CFI.
static void try_rules(struct trial *trial, const struct spot *spot, const struct p2p_site *site)
{
	const struct p2p_arch *arch = trial->arch;
	const struct p2p_rule *cfi = &spot->cfi_rule;
	const bool is_return = !(site->flags & P2P_SITE_INTERRUPTED);
	struct p2p_rule own;

	const bool overrides = trial_ask(trial, arch->override_rule, site, &own);
	const bool has_rule = overrides || trial_ask(trial, arch->fallback_rule, site, &own);
	if (overrides)
		findings_note(&trial->findings, FOUND_OVERRIDE, site->address);
	if (!spot->has_cfi_rule)
		return;
	findings_note(&trial->findings, is_return ? FOUND_RETURN : FOUND_SAMPLED, site->address);
	try_correction(trial, cfi, site);
	if (!has_rule || !can_compare(arch, &own, cfi))
		return;
	findings_note(&trial->findings,
		      is_return ? FOUND_RETURN_COMPARABLE : FOUND_SAMPLED_COMPARABLE,
		      site->address);

	// A call overwrites the link register.
	const bool has_stale_link =
		is_return && own.return_address.how == P2P_IS && cfi->return_address.how == P2P_AT;
	if (has_stale_link || differs(arch, &own, cfi))
		explain(trial, is_return ? FOUND_RETURN_DIFFERENT : FOUND_SAMPLED_DIFFERENT,
			site->address, &own, cfi);
}

// The plugin's rule for a caller whose code it cannot see: the machine's frame record, if any.
static bool ask_for_record(struct trial *trial, uint32_t mode, struct p2p_rule *ret)
{
	const struct site_query query = { .arch = trial->arch, .mode = mode };
	const struct site *site = site_cache_get(&trial->sites, &query);

	return site && site->rule && rule_for_plugin(trial->arch, site->rule, ret) &&
	       ret->cfa.how == P2P_IS && ret->cfa.base != trial->arch->dwarf_sp;
}

// A call of the next instruction leaves its return address on the stack, as the CFI there shows.
static bool only_reads_pc(const struct trial *trial, const struct spot *spot,
			  const struct p2p_site *site)
{
	struct spot next;

	if (!spot->has_cfi_rule || trial->arch->dwarf_ra != P2P_NONE)
		return false;
	spot_describe(trial, site->address, &next);
	return next.has_cfi_rule && next.cfi_rule.cfa.offset == (int64_t)spot->cfi_rule.cfa.offset +
									trial->arch->slot_size;
}

void trial_return(struct trial *trial, const struct spot *spot, const struct p2p_site *site)
{
	const struct p2p_arch *arch = trial->arch;
	struct p2p_rule record;

	if (only_reads_pc(trial, spot, site))
		return;
	try_rules(trial, spot, site);
	// Where there are several instruction sets, compilers do not agree on a record.
	if (!spot->has_cfi_rule || arch->mode_mask || !ask_for_record(trial, 0, &record) ||
	    !can_compare(arch, &record, &spot->cfi_rule))
		return;
	findings_note(&trial->findings, FOUND_RECORD, site->address);
	if (differs(arch, &record, &spot->cfi_rule))
		explain(trial, FOUND_RECORD_DIFFERENT, site->address, &record, &spot->cfi_rule);
}

// On entry nothing has been pushed but perhaps the return address, so the descriptor predicts it.
enum finding entry_difference(const struct p2p_arch *arch, const struct p2p_rule *rule)
{
	const bool pushes = arch->dwarf_ra == P2P_NONE;

	if (rule->cfa.base != arch->dwarf_sp)
		return FOUND_ENTRY_OTHER_SP;
	if (rule->return_address.how != (pushes ? P2P_AT : P2P_IS) ||
	    (!pushes && rule->return_address.base != arch->dwarf_ra))
		return FOUND_ENTRY_OTHER_LINK;
	if ((int64_t)rule->cfa.offset + arch->sp_from_cfa != (pushes ? arch->slot_size : 0))
		return FOUND_ENTRY_OTHER_OFFSET;
	return FOUND_FUNCTION;
}

static bool is_base_of_a_record(struct trial *trial, uint16_t dwarf)
{
	struct p2p_rule record;

	for (uint32_t mode = 0; mode <= trial->arch->mode_mask; mode++) {
		if (ask_for_record(trial, mode, &record) && record.cfa.base == dwarf)
			return true;
	}
	return false;
}

// Each instruction set may have its own, of which the descriptor can name only one.
static bool is_frame_pointer(struct trial *trial, uint16_t dwarf)
{
	return dwarf == trial->arch->dwarf_fp ||
	       (is_base_of_a_record(trial, dwarf) &&
		is_base_of_a_record(trial, trial->arch->dwarf_fp));
}

void trial_end_function(struct trial *trial)
{
	const struct tried_function *function = &trial->function;
	struct findings *findings = &trial->findings;

	if (!function->end)
		return;
	findings_note(findings, FOUND_ANY_FUNCTION, function->start);
	if (function->is_unreadable)
		findings_note(findings, FOUND_UNREADABLE_CFI, function->start);
	if (function->frame_pointer != P2P_NONE) {
		findings_note(findings, FOUND_FRAME_POINTER, function->start);
		if (!is_frame_pointer(trial, function->frame_pointer))
			findings_explain(findings, FOUND_OTHER_FRAME_POINTER, function->start,
					 "it is %u", function->frame_pointer);
	}
	if (function->saves_link && trial->arch->call_size) {
		findings_note(findings, FOUND_LINK_SAVER, function->start);
		if (!function->makes_call)
			findings_note(findings, FOUND_LINK_SAVER_WITHOUT_CALL, function->start);
	}
	trial->function.end = 0;
}

static void follow_function(struct trial *trial, const struct spot *spot)
{
	const struct p2p_arch *arch = trial->arch;
	const struct p2p_rule *rule = &spot->cfi_rule;
	struct tried_function *function = &trial->function;
	const uint64_t start = spot->fde.start.value;

	if (!function->end || function->start != start) {
		trial_end_function(trial);
		*function = (struct tried_function){ start, start + spot->fde.size,
						     .frame_pointer = P2P_NONE };
	}
	function->is_unreadable |= !(spot->site.flags & P2P_SITE_HAS_CFI);
	if (!spot->has_cfi_rule || spot->fde.is_signal_frame)
		return;
	function->saves_link |= arch->dwarf_ra != P2P_NONE && rule->return_address.how == P2P_AT;
	// A register that holds the CFA without having been saved does so only in a prologue.
	if (rule->cfa.how == P2P_IS && rule->cfa.base != arch->dwarf_sp &&
	    saved_value(rule, rule->cfa.base).how == P2P_AT)
		function->frame_pointer = rule->cfa.base;
}

// Without a disassembly, an instruction is known to start only where a row does.
static bool is_tried_instruction(const struct listing *listing, const struct spot *spot)
{
	const size_t stride = listing->count / MAX_TRIED_INSTRUCTIONS + 1;

	if (!listing->count)
		return (spot->site.flags & P2P_SITE_HAS_CFI) &&
		       spot->site.known_start == spot->site.address;
	return spot->listed && spot->listed->kind != MNEMONIC_SKIP &&
	       (size_t)(spot->listed - listing->items) % stride == 0;
}

void trial_frames(struct trial *trial, const struct spot *spot)
{
	const struct p2p_site *site = &spot->site;
	const bool has_cfi = site->flags & P2P_SITE_HAS_CFI;

	follow_function(trial, spot);
	if (has_cfi && site->known_start % trial->arch->insn_align)
		findings_note(&trial->findings, FOUND_UNALIGNED_ROW, site->known_start);
	if (spot->has_cfi_rule && spot->fde.start.value == site->address &&
	    !spot->fde.is_signal_frame && spot->cfi_rule.return_address.how != P2P_UNDEFINED) {
		const enum finding difference = entry_difference(trial->arch, &spot->cfi_rule);

		findings_note(&trial->findings, FOUND_FUNCTION, site->address);
		if (difference != FOUND_FUNCTION)
			findings_note(&trial->findings, difference, site->address);
	}

	if (is_tried_instruction(trial->listing, spot))
		try_rules(trial, spot, site);
}
