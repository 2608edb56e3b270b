// The rule at each signal trampoline. It is run on a made-up stack in which no two words are alike,
// so a register's value tells which word it was read from.
#include <string.h>

#include "base/text.h"
#include "plugin_check/trial.h"
#include "unwind/cfi_row.h"
#include "unwind/walk.h"

enum {
	// Its symbol or CFI may begin an instruction early, for unwinders that step back.
	MAX_LEAD_IN = 4,
	STACK_ADDRESS = 0x10000,
	STACK_SIZE = 8192,
	WORD_MARK = 0x40000000,
};

// What a walk needs first in the interrupted function.
enum {
	ROLE_PC,
	ROLE_SP,
	ROLE_FP,
	ROLE_LINK,
	ROLES,
};

struct restored {
	uint64_t values[ROLES]; // 0 if it was not read from the stack
};

// Linux names them so in every vDSO (arch/*/kernel/vdso).
static bool has_trampoline_name(const struct p2p_site *site)
{
	struct p2p_symbol symbol;

	return site->image->function_at(site->image, site->address, &symbol) &&
	       symbol.address == site->address &&
	       (text_starts_with(symbol.name, "__kernel_") ||
		text_starts_with(symbol.name, "__vdso_")) &&
	       (strstr(symbol.name, "sigreturn") || strstr(symbol.name, "sigtramp"));
}

static bool starts_trampoline(const struct spot *spot)
{
	return (spot->fde.is_signal_frame && spot->fde.start.value == spot->site.address) ||
	       (spot->listed && spot->listed->kind == MNEMONIC_SIGRETURN &&
		(spot->site.image->flags & P2P_IMAGE_VDSO)) ||
	       has_trampoline_name(&spot->site);
}

static struct restored run_rule(const struct trial *trial, const struct rule *rule)
{
	const struct p2p_arch *arch = trial->arch;
	const uint16_t dwarf[ROLES] = { P2P_NONE, arch->dwarf_sp, arch->dwarf_fp, arch->dwarf_ra };
	uint32_t words[STACK_SIZE / sizeof(uint32_t)];
	struct registers registers = { 0 };
	struct restored restored = { 0 };
	struct walk walk = {
		.arch = arch,
		.dump = { .bytes = { (const uint8_t *)words, sizeof(words) },
			  .address = { STACK_ADDRESS },
			  .word_mask = UINT32_MAX,
			  .slot_size = sizeof(uint32_t),
			  .big_endian = HOST_IS_BIG_ENDIAN },
		.registers = &registers,
	};
	struct expression_scope scope = { arch, &walk.dump, &registers, MAX_EXPRESSION_STEPS };

	for (uint32_t i = 0; i < COUNT_OF(words); i++)
		words[i] = WORD_MARK + i * (uint32_t)sizeof(*words);
	registers_write(&registers, arch_slot(arch, arch->dwarf_sp), STACK_ADDRESS);
	walk.scope = &scope;
	if (walk_apply_rule(&walk, rule) != STEP_TAKEN)
		return restored;
	for (unsigned role = 0; role < ROLES; role++) {
		uint64_t value = role == ROLE_PC ? walk.pc.value : 0;

		if (role != ROLE_PC)
			registers_read(&registers, arch_slot(arch, dwarf[role]), &value);
		restored.values[role] = value - WORD_MARK < STACK_SIZE ? value : 0;
	}
	return restored;
}

// CFI that follows a pointer in the frame restores nothing here, and so is not compared.
static void judge_rule(struct trial *trial, uint64_t address, const struct rule *own,
		       const struct rule *cfi)
{
	static const char *const names[ROLES] = { "the pc", "dwarf_sp", "dwarf_fp", "dwarf_ra" };
	const bool has_role[ROLES] = { true, true, trial->arch->dwarf_fp != P2P_NONE,
				       trial->arch->dwarf_ra != P2P_NONE };
	const struct restored got = run_rule(trial, own);
	const struct restored wanted = cfi ? run_rule(trial, cfi) : (struct restored){ 0 };

	for (unsigned role = 0; role < ROLES; role++) {
		if (has_role[role] && !got.values[role])
			findings_explain(&trial->findings, FOUND_POOR_SIGNAL_RULE, address, "%s",
					 names[role]);
		else if (wanted.values[role] && wanted.values[role] != got.values[role])
			findings_explain(&trial->findings, FOUND_OTHER_SIGNAL_RULE, address,
					 "%s at sp+%u, not sp+%u", names[role],
					 (unsigned)got.values[role] - WORD_MARK,
					 (unsigned)wanted.values[role] - WORD_MARK);
	}
}

// Some CFI marks a signal frame, but says nothing of the registers in it.
static bool read_signal_cfi(const struct trial *trial, const struct spot *spot, struct rule *ret)
{
	struct elf_addr row_start;

	return spot->fde.is_signal_frame &&
	       cfi_row(&spot->fde, trial->arch, (struct elf_addr){ spot->site.address }, ret,
		       &row_start) &&
	       (ret->return_address.kind == PLACE_AT ||
		ret->return_address.kind == PLACE_AT_EXPRESSION);
}

// As the core would: the override, else CFI, else the fallback.
static bool ask_for_signal_rule(struct trial *trial, const struct p2p_site *site, struct rule *ret)
{
	struct p2p_rule stated;

	return (trial_ask(trial, trial->arch->override_rule, site, &stated) ||
		(!(site->flags & P2P_SITE_HAS_CFI) &&
		 trial_ask(trial, trial->arch->fallback_rule, site, &stated))) &&
	       (stated.flags & P2P_RULE_SIGNAL) && rule_from_plugin(trial->arch, &stated, ret);
}

// A handler returns to the trampoline, and a sample may then fall on it.
static bool try_place(struct trial *trial, const struct spot *spot)
{
	struct p2p_site returned_to = spot->site;
	struct rule own, cfi;

	returned_to.flags &= ~(uint32_t)P2P_SITE_INTERRUPTED;
	if (!ask_for_signal_rule(trial, &spot->site, &own) ||
	    !ask_for_signal_rule(trial, &returned_to, &own))
		return false;
	judge_rule(trial, spot->site.address, &own,
		   read_signal_cfi(trial, spot, &cfi) ? &cfi : NULL);
	return true;
}

void trial_signals(struct trial *trial, const struct spot *spot)
{
	const uint64_t start = spot->site.address;
	struct p2p_rule stated;
	struct rule cfi;
	struct spot place;
	bool has_good_cfi = false;

	if (start < trial->trampoline_end || !starts_trampoline(spot))
		return;
	trial->trampoline_end = start + MAX_LEAD_IN + 1;
	findings_note(&trial->findings, FOUND_TRAMPOLINE, start);
	for (unsigned offset = 0; offset <= MAX_LEAD_IN; offset += trial->arch->insn_align) {
		spot_describe(trial, start + offset, &place);
		if (try_place(trial, &place))
			return;
		if (trial_ask(trial, trial->arch->override_rule, &place.site, &stated)) {
			has_good_cfi = false; // it would not be used
			break;
		}
		has_good_cfi |= read_signal_cfi(trial, &place, &cfi);
	}
	if (!has_good_cfi)
		findings_note(&trial->findings, FOUND_NO_SIGNAL_RULE, start);
}
