#include "plugin_check/trial.h"

#include <elf.h>

#include "binary/cfi_index.h"
#include "loader/descriptor.h"
#include "unwind/cfi_row.h"

enum {
	MAX_CALLER_SEARCHES = 64, // each may read the whole binary
	TRIED_FUNCTION_SIZE = 256,
};

bool trial_ask(struct trial *trial, bool (*hook)(const struct p2p_site *, struct p2p_rule *),
	       const struct p2p_site *site, struct p2p_rule *ret)
{
	struct rule checked;

	*ret = (struct p2p_rule){ 0 };
	if (!hook || !hook(site, ret))
		return false;
	if (rule_from_plugin(trial->arch, ret, &checked))
		return true;
	findings_note(&trial->findings, FOUND_BAD_RULE, site->address);
	return false;
}

void spot_describe(const struct trial *trial, uint64_t address, struct spot *ret)
{
	const struct p2p_image *image = &trial->lone->image;
	const struct elf_addr place = { address };
	struct elf_addr row_start;
	struct p2p_symbol function;
	struct rule rule;

	ret->listed = listing_at(trial->listing, address);
	ret->has_mode = trial->arch->mode_mask && image->function_at(image, address, &function) &&
			function.type != STT_NOTYPE;
	ret->has_cfi_rule = false;
	ret->site = (struct p2p_site){
		.size = sizeof(struct p2p_site),
		.flags = P2P_SITE_INTERRUPTED,
		.image = image,
		.address = address,
		.mode = ret->has_mode ? function.mode : 0,
	};
	if (!cfi_find(trial->lone->binary, place, &ret->fde)) {
		ret->fde = (struct fde){ 0 };
	} else if (cfi_row(&ret->fde, trial->arch, place, &rule, &row_start)) {
		ret->site.flags |= P2P_SITE_HAS_CFI;
		ret->site.known_start = row_start.value;
		ret->has_cfi_rule = rule_for_plugin(trial->arch, &rule, &ret->cfi_rule);
	}
}

static void try_instruction(struct trial *trial, const struct p2p_site *site)
{
	const struct p2p_arch *arch = trial->arch;
	struct p2p_instruction stated = { 0 };
	uint16_t result = P2P_NONE;

	if (arch->instruction_at && arch->instruction_at(site, &stated))
		findings_note(&trial->findings,
			      instruction_is_valid(stated) ? FOUND_INSTRUCTION
							   : FOUND_BAD_INSTRUCTION,
			      site->address);
	if (arch->clone_result && arch->clone_result(site, &result))
		findings_note(&trial->findings,
			      descriptor_register(arch, result) ? FOUND_CLONE : FOUND_BAD_CLONE,
			      site->address);
}

static void try_only_caller(struct trial *trial, const struct p2p_site *site)
{
	const struct p2p_arch *arch = trial->arch;
	uint64_t caller = 0;

	if (!arch->only_caller || trial->caller_searches++ >= MAX_CALLER_SEARCHES ||
	    !arch->only_caller(site, &caller))
		return;

	const struct elf_addr inside = { caller - 1 };
	const bool is_code = binary_segment_kind(trial->lone->binary, inside) == SEGMENT_CODE;
	findings_note(&trial->findings, is_code ? FOUND_ONLY_CALLER : FOUND_BAD_ONLY_CALLER,
		      site->address);
}

static void try_bounds(struct trial *trial, const struct p2p_site *site)
{
	const struct p2p_arch *arch = trial->arch;
	const uint64_t address = site->address, limit = address + TRIED_FUNCTION_SIZE;
	uint64_t start = 0, end = 0;

	if (arch->function_start && arch->function_start(site, &start) && start > address)
		findings_note(&trial->findings, FOUND_BAD_FUNCTION_START, address);
	if (arch->function_end && arch->function_end(site, limit, &end) &&
	    (end <= address || end > limit))
		findings_note(&trial->findings, FOUND_BAD_FUNCTION_END, address);
}

static void try_address(struct trial *trial, uint64_t address)
{
	struct spot spot;

	spot_describe(trial, address, &spot);
	trial_frames(trial, &spot);
	trial_calls(trial, &spot);
	trial_signals(trial, &spot);
	trial_stubs(trial, &spot);
	try_instruction(trial, &spot.site);
	if (spot.has_cfi_rule && spot.fde.start.value == address) {
		try_only_caller(trial, &spot.site);
		try_bounds(trial, &spot.site);
	}
}

void trial_run(struct trial *trial)
{
	const uint64_t align = trial->arch->insn_align;

	for (size_t i = 0; i < trial->lone->code.count; i++) {
		const struct code_range *range = &trial->lone->code.items[i];

		trial->range = range;
		for (uint64_t offset = -range->address % align; offset < range->size;
		     offset += align)
			try_address(trial, range->address + offset);
	}
	trial_end_function(trial);
	trial_imports(trial);
}

void trial_release(struct trial *trial)
{
	site_cache_release(&trial->sites);
	interner_release(&trial->stub_targets);
	arena_release(&trial->arena);
}
