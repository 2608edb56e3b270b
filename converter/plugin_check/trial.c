#include "plugin_check/trial.h"

#include "base/memory.h"
#include "base/shortage.h"
#include "base/text.h"
#include "binary/cfi_index.h"
#include "loader/descriptor.h"
#include "symbolize/stubs.h"
#include "unwind/cfi_row.h"
#include "unwind/site.h"

enum {
	MAX_TRIAL_CODE_SIZE = 4 << 20, // of each section: enough to show any fault of a kind
	MAX_CALLER_SEARCHES = 64,      // each may read the whole binary
	TRIED_FUNCTION_SIZE = 256,
};

struct visit {
	struct trial *trial;
	struct binary *binary;
	const struct p2p_arch *arch;
	struct p2p_site site;
	unsigned caller_searches;
	bool has_cfi_rule;
	struct p2p_rule cfi_rule;
};

static void note(const struct visit *visit, enum finding finding, uint64_t address)
{
	if (!visit->trial->findings[finding].count++)
		visit->trial->findings[finding].first_address = address;
}

// False if the hook has no answer, or a bad one.
static bool ask(const struct visit *visit, bool (*hook)(const struct p2p_site *, struct p2p_rule *),
		struct p2p_rule *ret)
{
	struct rule checked;

	*ret = (struct p2p_rule){ 0 };
	if (!hook || !hook(&visit->site, ret))
		return false;
	if (rule_from_plugin(visit->arch, ret, &checked))
		return true;
	note(visit, FOUND_BAD_RULE, visit->site.address);
	return false;
}

// A CFA from the frame pointer and one from the stack pointer may both be right, so only those with
// the same base are compared.
static void try_rules(const struct visit *visit)
{
	const struct p2p_value *expected = &visit->cfi_rule.cfa;
	uint64_t address = visit->site.address;
	struct p2p_rule rule;

	if (ask(visit, visit->arch->override_rule, &rule))
		note(visit, FOUND_OVERRIDE, address);
	if (!ask(visit, visit->arch->fallback_rule, &rule) || !visit->has_cfi_rule ||
	    rule.cfa.how != expected->how || rule.cfa.base != expected->base)
		return;
	note(visit, FOUND_FALLBACK_COMPARABLE, address);
	if (rule.cfa.offset != expected->offset)
		note(visit, FOUND_FALLBACK_DIFFERENT, address);
}

// On entry nothing has been pushed but perhaps the return address, so the descriptor predicts CFI.
static void try_entry(const struct visit *visit)
{
	const struct p2p_arch *arch = visit->arch;
	const struct p2p_rule *rule = &visit->cfi_rule;
	uint64_t address = visit->site.address;
	bool pushes = arch->dwarf_ra == P2P_NONE;

	note(visit, FOUND_FUNCTION, address);
	if (rule->cfa.base != arch->dwarf_sp)
		note(visit, FOUND_ENTRY_OTHER_SP, address);
	else if (rule->return_address.how != (pushes ? P2P_AT : P2P_IS) ||
		 (!pushes && rule->return_address.base != arch->dwarf_ra))
		note(visit, FOUND_ENTRY_OTHER_LINK, address);
	else if ((int64_t)rule->cfa.offset + arch->sp_from_cfa != (pushes ? arch->word_size : 0))
		note(visit, FOUND_ENTRY_OTHER_OFFSET, address);
}

// Returns whether a function's CFI starts at the site.
static bool read_cfi(struct visit *visit)
{
	struct p2p_site *site = &visit->site;
	struct fde fde;
	struct rule rule;
	const struct elf_addr address = { site->address };
	struct elf_addr row_start = { site->known_start };

	visit->has_cfi_rule = false;
	if (!cfi_find(visit->binary, address, &fde))
		return false;
	const bool has_row = cfi_row(&fde, visit->arch, address, &rule, &row_start);
	site->known_start = row_start.value;
	if (!has_row) {
		if (fde.start.value == site->address)
			note(visit, FOUND_UNREADABLE_CFI, site->address);
		return false;
	}
	site->flags |= P2P_SITE_HAS_CFI;
	visit->has_cfi_rule = rule_for_plugin(visit->arch, &rule, &visit->cfi_rule);
	if (site->known_start % visit->arch->insn_align)
		note(visit, FOUND_UNALIGNED_ROW, site->known_start);
	return fde.start.value == site->address;
}

static void try_stub(const struct visit *visit)
{
	struct elf_addr address = { visit->site.address };
	struct trial *trial = visit->trial;
	struct source_frame frame = { .file = "" };
	struct p2p_stub stub = { 0 };

	if (!visit->arch->find_stub ||
	    !visit->arch->find_stub(visit->site.image, address.value, &stub) || !stub.kind)
		return;
	if (stub.kind != P2P_STUB_INDEX &&
	    (stub.kind != P2P_STUB_SLOT ||
	     binary_segment_kind(visit->binary, (struct elf_addr){ stub.target }) ==
		     SEGMENT_NONE)) {
		note(visit, FOUND_BAD_STUB, address.value);
		return;
	}
	note(visit, FOUND_STUB, address.value);
	if (!trial->stub_name && stub_name(visit->binary, address, &trial->arena, &frame) &&
	    frame.name && text_ends_with(frame.name, "@plt"))
		trial->stub_name = frame.name;
}

static void try_instruction(const struct visit *visit)
{
	const struct p2p_arch *arch = visit->arch;
	const uint64_t address = visit->site.address;
	struct p2p_instruction stated = { 0 };
	uint16_t result = P2P_NONE;

	if (arch->instruction_at && arch->instruction_at(&visit->site, &stated))
		note(visit,
		     instruction_is_valid(stated) ? FOUND_INSTRUCTION : FOUND_BAD_INSTRUCTION,
		     address);
	if (arch->clone_result && arch->clone_result(&visit->site, &result))
		note(visit, descriptor_register(arch, result) ? FOUND_CLONE : FOUND_BAD_CLONE,
		     address);
}

static void try_only_caller(struct visit *visit)
{
	const struct p2p_arch *arch = visit->arch;
	uint64_t caller = 0;

	if (!arch->only_caller || visit->caller_searches++ >= MAX_CALLER_SEARCHES ||
	    !arch->only_caller(&visit->site, &caller))
		return;

	const struct elf_addr inside = { caller - 1 };
	const bool is_code = binary_segment_kind(visit->binary, inside) == SEGMENT_CODE;
	note(visit, is_code ? FOUND_ONLY_CALLER : FOUND_BAD_ONLY_CALLER, visit->site.address);
}

static void try_bounds(const struct visit *visit)
{
	const struct p2p_arch *arch = visit->arch;
	const uint64_t address = visit->site.address, limit = address + TRIED_FUNCTION_SIZE;
	uint64_t start = 0, end = 0;

	if (arch->function_start && arch->function_start(&visit->site, &start) && start > address)
		note(visit, FOUND_BAD_FUNCTION_START, address);
	if (arch->function_end && arch->function_end(&visit->site, limit, &end) &&
	    (end <= address || end > limit))
		note(visit, FOUND_BAD_FUNCTION_END, address);
}

// Takes the instruction-sized place that was just visited for the end of a call.
static void try_call(struct visit *visit)
{
	const struct p2p_arch *arch = visit->arch;
	struct p2p_site *site = &visit->site;
	struct p2p_symbol function;

	if (!arch->call_size)
		return;
	if (arch->mode_mask && site->image->function_at(site->image, site->address, &function))
		site->mode = function.mode;
	site->flags &= ~(uint32_t)P2P_SITE_INTERRUPTED;
	site->address += arch->insn_align;

	uint32_t size = arch->call_size(site);
	if (size > P2P_MAX_CALL_SIZE || size % arch->insn_align) {
		note(visit, FOUND_BAD_CALL_SIZE, site->address);
	} else if (size) {
		note(visit, FOUND_CALL, site->address);
		// Nothing is compared: bytes inside another instruction may look like a call.
		visit->has_cfi_rule = false;
		try_rules(visit);
	}
}

static void try_address(struct visit *visit, uint64_t address)
{
	visit->site = (struct p2p_site){
		.size = sizeof(struct p2p_site),
		.flags = P2P_SITE_INTERRUPTED,
		.image = binary_image(visit->binary),
		.address = address,
	};
	if (read_cfi(visit) && visit->has_cfi_rule) {
		try_entry(visit);
		try_only_caller(visit);
		try_bounds(visit);
	}

	// Only where a row starts is an instruction known to start.
	if ((visit->site.flags & P2P_SITE_HAS_CFI) && visit->site.known_start == address) {
		note(visit, FOUND_ROW, address);
		try_rules(visit);
	}
	try_instruction(visit);
	try_stub(visit);
	try_call(visit);
}

struct error *trial_run(struct trial *trial, struct binary *bin)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt", ".text" };
	struct visit visit = { .trial = trial, .binary = bin, .arch = binary_info(bin)->arch };
	const struct shortage_mark mark = shortage_mark();
	const uint64_t align = visit.arch->insn_align;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct binary_section section;

		if (!binary_section(bin, names[i], &section) ||
		    binary_segment_kind(bin, section.address) != SEGMENT_CODE)
			continue;

		uint64_t size = MIN(section.bytes.size, (size_t)MAX_TRIAL_CODE_SIZE);
		for (uint64_t offset = -section.address.value % align; offset < size;
		     offset += align)
			try_address(&visit, section.address.value + offset);
		trial->code_size += size;
	}
	TRY(shortage_check(mark));
	return trial->code_size ? NULL : error_new("it has no .text section to try");
}

void trial_release(struct trial *trial)
{
	arena_release(&trial->arena);
}
