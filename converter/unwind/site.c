#include "unwind/site.h"

#include <elf.h>
#include <string.h>

#include "binary/cfi_index.h"
#include "binary/entries.h"
#include "binary/files.h"
#include "binary/go_module.h"
#include "unwind/cfi_row.h"

// Start-up code is short, calls out within its first instructions, and often has no CFI.
enum {
	ENTRY_CODE_SIZE = 128
};

static bool no_bytes(const struct p2p_image *image, uint64_t address, struct p2p_span *ret)
{
	(void)image, (void)address, (void)ret;
	return false;
}

static bool no_segment(const struct p2p_image *image, uint32_t type, struct p2p_span *ret)
{
	return no_bytes(image, type, ret);
}

static bool no_section(const struct p2p_image *image, const char *name, struct p2p_span *ret)
{
	(void)name;
	return no_bytes(image, 0, ret);
}

static bool no_function(const struct p2p_image *image, uint64_t address, struct p2p_symbol *ret)
{
	(void)ret;
	return no_bytes(image, address, NULL);
}

// What plugins see of JIT code and missing binaries, so that a hook need not test for NULL.
static const struct p2p_image no_image = {
	.size = sizeof(struct p2p_image),
	.flags = P2P_IMAGE_NO_FILE,
	.bytes_at = no_bytes,
	.segment = no_segment,
	.section = no_section,
	.function_at = no_function,
};

static const struct rule outermost = { .return_address.kind = PLACE_UNDEFINED };

static const struct rule *keep_rule(struct site_cache *cache, const struct rule *rule)
{
	struct interned *entry = interner_add(&cache->rules, rule, rule_size(rule), NULL);

	return entry ? interned_key(entry) : NULL;
}

static const struct rule *ask_plugin(struct site_cache *cache, const struct p2p_arch *arch,
				     bool (*hook)(const struct p2p_site *, struct p2p_rule *),
				     const struct site *site)
{
	if (!hook)
		return NULL;

	struct p2p_rule stated = { 0 };
	struct rule rule;
	if (!hook(&site->for_plugin, &stated) || !rule_from_plugin(arch, &stated, &rule))
		return NULL;
	return keep_rule(cache, &rule);
}

const struct rule *site_fallback(struct site_cache *cache, const struct p2p_arch *arch,
				 struct site *site)
{
	if (!site->has_sought_fallback)
		site->fallback = ask_plugin(cache, arch, arch->fallback_rule, site);
	site->has_sought_fallback = true;
	return site->fallback;
}

// CFI can be wrong in assembly, so the plugin's reading of the code must agree with it.
bool site_trusts_zero(struct site_cache *cache, const struct p2p_arch *arch, struct site *site)
{
	if (!(site->for_plugin.flags & P2P_SITE_INTERRUPTED) && !site->could_be_caller &&
	    !site->is_entered_by_return)
		return false;
	if (!site->rule_is_from_cfi || site->rule->return_address.kind == PLACE_IS)
		return true;

	const struct rule *cfi = site->rule, *other = site_fallback(cache, arch, site);
	return other && !memcmp(&cfi->cfa, &other->cfa, sizeof(cfi->cfa)) &&
	       !memcmp(&cfi->return_address, &other->return_address, sizeof(cfi->return_address));
}

struct p2p_instruction site_instruction(const struct p2p_arch *arch, struct site *site)
{
	struct p2p_instruction stated = { 0 };

	if (!site->has_sought_instruction && P2P_HAS(arch, instruction_at) &&
	    arch->instruction_at && arch->instruction_at(&site->for_plugin, &stated) &&
	    instruction_is_valid(stated))
		site->instruction = stated;
	site->has_sought_instruction = true;
	return site->instruction;
}

static bool needs_expression(struct place place)
{
	return place.kind == PLACE_IS_EXPRESSION || place.kind == PLACE_AT_EXPRESSION;
}

// Go's runtime moves between stacks in ways that only its own tables follow.
static void correct_cfi(struct site_cache *cache, const struct p2p_arch *arch, struct site *site)
{
	const struct rule *cfi = site->rule, *corrected;
	struct p2p_rule stated;
	struct rule rule;

	if (!arch->correct_cfi || (cfi->flags & P2P_RULE_SIGNAL) || needs_expression(cfi->cfa) ||
	    needs_expression(cfi->return_address))
		return;
	rule_for_plugin(arch, cfi, &stated);
	if (!arch->correct_cfi(&site->for_plugin, &stated) || binary_has_go(site->binary) ||
	    !rule_from_plugin(arch, &stated, &rule) || !(corrected = keep_rule(cache, &rule)))
		return;
	site->rule = corrected;
	site->rule_is_from_cfi = false;
	site->disputed_cfi = cfi;
}

static uint8_t find_clone_result(const struct site_query *query, const struct site *site)
{
	const struct p2p_arch *arch = query->arch;
	uint16_t dwarf = P2P_NONE;

	if (!query->is_interrupted || !P2P_HAS(arch, clone_result) || !arch->clone_result ||
	    !arch->clone_result(&site->for_plugin, &dwarf))
		return SLOT_NONE;
	return arch_slot(arch, dwarf);
}

static const struct rule *read_cfi(struct site_cache *cache, const struct site_query *query,
				   struct elf_addr address, struct site *site,
				   struct elf_addr *function_start)
{
	struct fde fde;
	struct rule rule;
	struct elf_addr row_start = { 0 };

	site->for_plugin.flags &= ~(uint32_t)P2P_SITE_HAS_CFI;
	const bool has_row = query->binary && cfi_find(query->binary, address, &fde) &&
			     cfi_row(&fde, query->arch, address, &rule, &row_start);
	site->for_plugin.known_start = row_start.value;
	if (!has_row)
		return NULL;
	site->for_plugin.flags |= P2P_SITE_HAS_CFI;
	*function_start = fde.start;
	return keep_rule(cache, &rule);
}

// A call may be its function's last instruction, so a caller is looked up inside the call.
static struct elf_addr address_inside(const struct site_query *query)
{
	return (struct elf_addr){ query->address.value - !query->is_interrupted };
}

static void find_call(const struct site_query *query, struct site *site)
{
	const struct p2p_arch *arch = query->arch;

	site->step_back = (uint8_t)arch->usual_call_size;
	if (query->binary && arch->call_size &&
	    binary_bytes_from(query->binary, (struct elf_addr){ query->address.value - 1 }).size) {
		uint32_t size = arch->call_size(&site->for_plugin);
		if (size <= P2P_MAX_CALL_SIZE && size % arch->insn_align == 0)
			site->step_back = (uint8_t)size;
	}
}

// The ELF header states it as it would a function's symbol. 0 if there is none.
static uint64_t entry_point(const struct site_query *query)
{
	const struct p2p_arch *arch = query->arch;
	struct p2p_symbol symbol = { .name = "_start", .type = STT_FUNC };

	symbol.address = query->binary ? binary_info(query->binary)->entry.value : 0;
	if (!symbol.address ||
	    (arch->adjust_symbol &&
	     !arch->adjust_symbol(binary_image_without_symbols(query->binary), &symbol)))
		return 0;
	return symbol.address & ~(uint64_t)arch->mode_mask;
}

// Start-up code may mark itself as outermost only after a landing pad.
static const struct rule *cfi_of_entry_point(struct site_cache *cache,
					     const struct site_query *query, const struct rule *cfi)
{
	struct site next = { 0 };
	struct elf_addr start;

	if (!query->is_interrupted ||
	    query->address.value != binary_info(query->binary)->entry.value)
		return cfi;

	const struct rule *later = read_cfi(
		cache, query, (struct elf_addr){ query->address.value + query->arch->insn_align },
		&next, &start);
	return later && later->return_address.kind == PLACE_UNDEFINED ? later : cfi;
}

// Ends the stack just after the ELF entry point, unless a symbol shows that another function has
// begun there. A fallback rule would invent a caller from whatever the stack starts with.
static const struct rule *rule_of_entry_code(struct site_cache *cache,
					     const struct site_query *query)
{
	const uint64_t entry = entry_point(query);
	struct p2p_symbol function;
	struct fde fde;

	if (!entry || address_inside(query).value - entry >= ENTRY_CODE_SIZE ||
	    cfi_find(query->binary, (struct elf_addr){ entry }, &fde))
		return NULL;

	const struct p2p_image *image = binary_image(query->binary);
	if (image->function_at(image, address_inside(query).value, &function) &&
	    function.address > entry && function.type == STT_FUNC)
		return NULL;
	return keep_rule(cache, &outermost);
}

// Go's CFI claims a caller for these too, and would find whatever was left on the stack. The byte
// before a pointer to some other function may be a root's, so both sides must agree.
static bool is_go_root(const struct site_query *query)
{
	return query->binary &&
	       binary_begins_go_stack(query->binary, address_inside(query),
				      query->is_interrupted) &&
	       binary_begins_go_stack(query->binary, query->address, query->is_interrupted);
}

static bool starts_function(const struct site_query *query)
{
	struct fde fde;

	return query->binary && cfi_find(query->binary, query->address, &fde) &&
	       fde.start.value == query->address.value;
}

// How far the site is from the start of its function symbol, or 0.
static uint64_t into_symbol(const struct site_query *query, const struct site *site)
{
	const struct p2p_image *image = site->for_plugin.image;
	struct p2p_symbol function;

	return image->function_at(image, address_inside(query).value, &function) && function.size
		       ? query->address.value - function.address
		       : 0;
}

// The plugin will read around the site. That cache miss can pass during those of finding its CFI.
static ALWAYS_INLINE void prefetch_code(const struct site_query *query)
{
	const struct span code = query->binary ? binary_bytes_from(query->binary, query->address)
					       : (struct span){ 0 };

	for (uintptr_t back = 0; code.size && back <= 2 * CACHE_LINE_SIZE; back += CACHE_LINE_SIZE)
		__builtin_prefetch(
			(const void *)((uintptr_t)code.data + CACHE_LINE_SIZE / 4 - back));
}

static void describe(struct site_cache *cache, const struct site_query *query, struct site *site)
{
	const struct p2p_arch *arch = query->arch;

	prefetch_code(query);
	site->binary = query->binary;
	site->for_plugin = (struct p2p_site){
		.size = sizeof(struct p2p_site),
		.flags = query->is_interrupted ? P2P_SITE_INTERRUPTED : 0,
		.image = query->binary ? binary_image(query->binary) : &no_image,
		.address = query->address.value,
		.mode = query->mode,
	};

	struct elf_addr function_start = { 0 };
	const struct rule *cfi =
		read_cfi(cache, query, address_inside(query), site, &function_start);
	if (!query->is_interrupted)
		find_call(query, site);
	// No call leads here, so the byte before is some other function's. A signal handler returns
	// in this way, to the first byte of its trampoline.
	if (!query->is_interrupted && !site->step_back)
		cfi = read_cfi(cache, query, query->address, site, &function_start);

	const bool is_root = is_go_root(query);
	site->rule = is_root ? keep_rule(cache, &outermost)
			     : ask_plugin(cache, arch, arch->override_rule, site);
	site->rule_is_from_cfi = !site->rule && cfi;
	if (!site->rule)
		site->rule = cfi ? cfi_of_entry_point(cache, query, cfi)
				 : rule_of_entry_code(cache, query);
	if (site->rule_is_from_cfi)
		correct_cfi(cache, arch, site);
	if (!site->rule)
		site->rule = site_fallback(cache, arch, site);
	site->clone_result = find_clone_result(query, site);
	if (site->rule && site->clone_result == SLOT_NONE && !site->disputed_cfi)
		site->short_rule = rule_shorten(arch, site->rule);

	const uint64_t into_function =
		cfi ? query->address.value - function_start.value : into_symbol(query, site);
	if (into_function <= UINT16_MAX)
		site->short_rule.into_function = (uint16_t)into_function;

	bool is_trampoline = site->rule && (site->rule->flags & P2P_RULE_SIGNAL);
	if (is_trampoline)
		site->step_back = 0;
	site->could_be_caller = site->step_back || is_trampoline || is_root;
	site->is_entered_by_return =
		!query->is_interrupted && !site->could_be_caller && starts_function(query);
}

// Code without a file has no end of addresses, but few distinct answers. So the plugin is asked all
// at once, and the addresses that get the same answers share a site.
static struct site *share_site(struct site_cache *cache, const struct site_query *query)
{
	struct site alone = { .has_sought_instruction = true };
	bool added;

	describe(cache, query, &alone);
	site_fallback(cache, query->arch, &alone);
	alone.for_plugin.address = 0;

	const uint64_t key[] = { (uintptr_t)query->arch,    query->mode,
				 query->is_interrupted,	    (uintptr_t)alone.rule,
				 (uintptr_t)alone.fallback, alone.clone_result };
	struct site *site = INTERNER_ADD(&cache->sites, key, &added);
	if (added)
		*site = alone;
	return site;
}

struct site *site_cache_get(struct site_cache *cache, const struct site_query *query)
{
	bool added;

	if (!query->binary)
		return share_site(cache, query);

	struct site *site = INTERNER_ADD(&cache->sites, *query, &added);
	if (added)
		describe(cache, query, site);
	return site;
}

// The answer is kept at the function's start, since the search is slow.
struct elf_addr site_only_caller(struct site_cache *cache, const struct p2p_arch *arch,
				 const struct site *site)
{
	const uint16_t into_function = site->short_rule.into_function;
	const struct site_query query = { arch,
					  site->binary,
					  { site->for_plugin.address - into_function },
					  site->for_plugin.mode,
					  .is_interrupted = true };
	const bool can_ask =
		site->binary && into_function && P2P_HAS(arch, only_caller) && arch->only_caller;
	struct site *start = can_ask ? site_cache_get(cache, &query) : NULL;
	uint64_t stated = 0;

	if (!start)
		return (struct elf_addr){ 0 };
	if (!start->has_sought_caller && arch->only_caller(&start->for_plugin, &stated))
		start->only_caller.value = stated;
	start->has_sought_caller = true;
	return start->only_caller;
}

size_t site_cache_memory(const struct site_cache *cache)
{
	return interner_memory(&cache->sites.table) + interner_memory(&cache->rules);
}

void site_cache_release(struct site_cache *cache)
{
	interner_release(&cache->sites.table);
	interner_release(&cache->rules);
}
