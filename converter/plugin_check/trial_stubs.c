// find_stub, against the binary's relocations and objdump's labels; and the rule in a stub.
#include <string.h>

#include "base/text.h"
#include "plugin_check/trial.h"
#include "symbolize/stubs.h"

static bool is_in_range(const struct trial *trial, const struct p2p_stub *stub)
{
	if (stub->kind == P2P_STUB_SLOT)
		return binary_segment_kind(trial->lone->binary,
					   (struct elf_addr){ stub->target }) != SEGMENT_NONE;
	return stub->kind == P2P_STUB_INDEX || stub->kind == P2P_STUB_SYMBOL;
}

// Without a rule of its own, a stub would get a frame record's, which skips its caller.
static void try_entry(struct trial *trial, const struct spot *spot)
{
	const struct p2p_site *site = &spot->site;
	struct p2p_rule rule;

	if (site->flags & P2P_SITE_HAS_CFI)
		return;
	findings_note(&trial->findings, FOUND_STUB_ENTRY, site->address);
	if ((!trial_ask(trial, trial->arch->override_rule, site, &rule) &&
	     !trial_ask(trial, trial->arch->fallback_rule, site, &rule)) ||
	    entry_difference(trial->arch, &rule) != FOUND_FUNCTION)
		findings_note(&trial->findings, FOUND_OTHER_STUB_RULE, site->address);
}

// The name that a profile would show, or NULL.
static const char *try_name(struct trial *trial, const struct p2p_stub *stub, uint64_t address)
{
	struct findings *findings = &trial->findings;
	struct source_frame frame = { .file = "" };
	struct elf_symbol symbol;

	if (!is_in_range(trial, stub)) {
		findings_note(findings, FOUND_BAD_STUB, address);
		return NULL;
	}
	findings_note(findings, FOUND_STUB, address);
	if (stub_symbol(trial->lone->binary, stub, &symbol))
		(void)!interner_add(&trial->stub_targets, symbol.name, strlen(symbol.name), NULL);
	if (!stub_name(trial->lone->binary, (struct elf_addr){ address }, &trial->arena, &frame) ||
	    !frame.name || !frame.system_name || !text_ends_with(frame.system_name, "@plt")) {
		findings_note(findings, FOUND_NAMELESS_STUB, address);
		return NULL;
	}
	findings->stub_name = findings->stub_name ?: frame.name;
	return frame.system_name;
}

// Linkers that label their own stubs each add something else to the target's name. An indirect
// function may be named by an alias.
static void try_linker_label(struct trial *trial, const struct listed *listed, const char *name)
{
	const char *label = listed->linker_label;

	findings_note(&trial->findings, FOUND_LINKER_LABEL, listed->address);
	if (!memmem(label, strlen(label), name, strlen(name) - strlen("@plt")))
		findings_explain(&trial->findings, FOUND_OTHER_LINKER_LABEL, listed->address,
				 "%s, not %s", name, label);
}

void trial_stubs(struct trial *trial, const struct spot *spot)
{
	const struct p2p_arch *arch = trial->arch;
	const struct listed *listed = spot->listed;
	const uint64_t address = spot->site.address;
	const bool is_in_plt = strstr(trial->range->name, "plt");
	struct p2p_stub stub = { 0 };

	trial->has_plt |= is_in_plt;
	if (!arch->find_stub || !arch->find_stub(spot->site.image, address, &stub))
		stub = (struct p2p_stub){ 0 };

	const char *name = stub.kind ? try_name(trial, &stub, address) : NULL;
	const bool is_labelled = listed && listed->starts_stub;
	if (is_labelled)
		findings_note(&trial->findings, FOUND_LISTED_STUB, address);
	if (is_labelled || (name && (stub.kind != trial->last_stub.kind ||
				     stub.target != trial->last_stub.target)))
		try_entry(trial, spot);
	trial->last_stub = stub;
	if (name && listed && listed->linker_label)
		try_linker_label(trial, listed, name);
	if (!arch->find_stub || !listed || !listed->stub || listed->kind == MNEMONIC_SKIP ||
	    (name && !strcmp(name, listed->stub)))
		return;

	// Elsewhere objdump also labels code that runs only once, when the target is bound.
	const bool is_needed = stub.kind || is_in_plt;
	findings_explain(&trial->findings, is_needed ? FOUND_OTHER_STUB_NAME : FOUND_STRAY_STUB,
			 address, "%s, not %s", name ?: "none", listed->stub);
}

// An undefined function that has an address in this binary has that of its stub.
static void try_stub_addresses(struct trial *trial)
{
	struct binary *bin = trial->lone->binary;
	const struct elf_symbols symbols = elf_symbols_dynamic(bin);

	for (size_t i = 0; i < symbols.count; i++) {
		const struct elf_symbol symbol = elf_symbols_get(&symbols, i);
		const struct elf_addr address = { symbol.value &
						  ~(uint64_t)trial->arch->mode_mask };
		struct source_frame frame = { .file = "" };

		if (symbol.section != SHN_UNDEF || symbol.type != STT_FUNC || !symbol.value ||
		    !lone_binary_holds(trial->lone, address.value) || !*symbol.name)
			continue;
		if (!stub_name(bin, address, &trial->arena, &frame) || !frame.system_name ||
		    !text_ends_with(frame.system_name, "@plt") ||
		    strncmp(frame.system_name, symbol.name,
			    strlen(frame.system_name) - strlen("@plt")) != 0)
			findings_explain(&trial->findings, FOUND_IMPORT_WITHOUT_STUB, address.value,
					 "%s", symbol.name);
	}
}

// These need no labels, which objdump has only for some machines.
void trial_imports(struct trial *trial)
{
	struct p2p_stub stub = { P2P_STUB_INDEX, 0 };
	struct elf_symbol symbol;

	if (!trial->arch->find_stub)
		return;
	try_stub_addresses(trial);
	for (; trial->has_plt && stub_symbol(trial->lone->binary, &stub, &symbol); stub.target++) {
		if (*symbol.name && symbol.type != STT_TLS &&
		    !interner_find(&trial->stub_targets, symbol.name, strlen(symbol.name)))
			findings_explain(&trial->findings, FOUND_IMPORT_WITHOUT_STUB, symbol.value,
					 "%s", symbol.name);
	}
}
