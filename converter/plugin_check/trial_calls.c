// call_size, against the disassembly.
#include "plugin_check/trial.h"

static struct p2p_site return_site(const struct spot *spot, uint64_t distance)
{
	struct p2p_site site = spot->site;

	site.flags &= ~(uint32_t)P2P_SITE_INTERRUPTED;
	site.address += distance;
	return site;
}

// Takes the end of this unit of alignment for that of a call.
static void try_any_place(struct trial *trial, const struct spot *spot)
{
	const struct p2p_arch *arch = trial->arch;
	const struct p2p_site site = return_site(spot, arch->insn_align);
	const uint32_t size = arch->call_size(&site);

	if (size > P2P_MAX_CALL_SIZE || size % arch->insn_align) {
		findings_explain(&trial->findings, FOUND_BAD_CALL_SIZE, site.address, "%u", size);
	} else if (size) {
		findings_note(&trial->findings, FOUND_CALL, site.address);
		trial->function.makes_call = true;
		if (!trial->listing->count)
			trial_return(trial, spot, &site);
	}
}

// How far the core would step back, if that contradicts the listing; otherwise `expected`.
static uint32_t judged_size(const struct trial *trial, const struct p2p_site *site,
			    uint32_t expected)
{
	const struct p2p_arch *arch = trial->arch;

	if (!arch->call_size)
		return expected ? arch->usual_call_size : 0;

	const uint32_t size = arch->call_size(site);
	if (expected || !size)
		return size;

	// The last bytes of another instruction may look like a call, but nothing returns there.
	const struct listed *start = listing_at(trial->listing, site->address - size);
	return start && start->kind != MNEMONIC_SKIP ? size : 0;
}

// One size cannot suit calls both with and without a delay slot, so it may be that of the former.
static void try_usual_size(struct trial *trial, const struct listed *call, uint32_t size)
{
	const uint32_t usual = trial->arch->usual_call_size;

	if (size - usual < call->size)
		return;

	const bool counts_slots =
		!call->followers && usual == size * (1 + trial->listing->delay_slots);
	findings_note(&trial->findings, counts_slots ? FOUND_COMPACT_CALL : FOUND_OTHER_USUAL_SIZE,
		      call->address);
}

static void try_listed(struct trial *trial, const struct spot *spot)
{
	const uint32_t expected = spot->listed->call_size;
	struct p2p_site site = return_site(spot, spot->listed->size);
	uint32_t size = judged_size(trial, &site, expected);

	// A real return address has its mode. Without a symbol, any one may be that.
	while (size != expected && !spot->has_mode && site.mode < trial->arch->mode_mask) {
		site.mode++;
		size = judged_size(trial, &site, expected);
	}
	if (!expected && !size)
		return;

	const uint64_t start = site.address - (expected ?: size);
	const struct listed *first = listing_at(trial->listing, start);
	if (!first)
		return;
	if (expected) {
		findings_note(&trial->findings, FOUND_LISTED_CALL, start);
		try_usual_size(trial, first, expected);
		trial_return(trial, spot, &site);
	}
	if (size != expected)
		findings_explain(&trial->findings,
				 !expected ? FOUND_FALSE_CALL
				 : size	   ? FOUND_OTHER_CALL_SIZE
					   : FOUND_MISSED_CALL,
				 start, "%u, not %u, for %s", size, expected, first->text);
}

void trial_calls(struct trial *trial, const struct spot *spot)
{
	if (trial->arch->call_size)
		try_any_place(trial, spot);
	if (spot->listed)
		try_listed(trial, spot);
}
