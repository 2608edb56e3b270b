#include "unwind/jit_sites.h"

#include "unwind/cfi_row.h"

// A table is searched from its start for each new address. Runtimes write two entries.
enum {
	MAX_ENTRIES = 1 << 10
};

static bool find_fde(const struct cfi_section *section, const struct jit_table *table,
		     struct elf_addr address, struct fde *ret)
{
	uint64_t offset = 0;

	for (unsigned i = 0; i < MAX_ENTRIES; i++) {
		const enum cfi_entry_kind kind = cfi_read_entry(section, &offset, ret);
		if (kind == CFI_END)
			break;
		if (kind != CFI_FDE)
			continue;
		// An entry as long as the code can start nowhere else, whatever layout its writer
		// had in mind.
		if (ret->size == table->code_size)
			ret->start.value = table->made_at.value;
		if (address.value - ret->start.value < ret->size)
			return true;
	}
	return false;
}

// Whether the frame pointer has been popped, and so lies below the stack pointer.
static bool is_in_epilogue(const struct p2p_arch *arch, const struct rule *rule)
{
	const struct short_rule brief = rule_shorten(arch, rule);

	return (brief.flags & SHORT_FP_SAVED) && !(brief.flags & SHORT_CFA_FROM_FP) &&
	       (int64_t)brief.cfa_offset + brief.fp_offset < 0;
}

static bool keep_expression(struct jit_site_cache *cache, struct place *place)
{
	if (place->kind != PLACE_IS_EXPRESSION && place->kind != PLACE_AT_EXPRESSION)
		return true;

	struct interned *entry =
		interner_add(&cache->expressions, place->expression, (size_t)place->offset, NULL);
	place->expression = entry ? interned_key(entry) : NULL;
	return entry;
}

static const struct rule *keep_rule(struct jit_site_cache *cache, struct rule *rule)
{
	if (!keep_expression(cache, &rule->cfa) || !keep_expression(cache, &rule->return_address))
		return NULL;
	for (uint32_t i = 0; i < rule->saved_count; i++) {
		if (!keep_expression(cache, &rule->saved[i]))
			return NULL;
	}

	struct interned *entry = interner_add(&cache->rules, rule, rule_size(rule), NULL);
	return entry ? interned_key(entry) : NULL;
}

struct site *jit_site_get(struct jit_site_cache *cache, const struct p2p_arch *arch,
			  const struct site *plain, const struct jit_table *table,
			  struct vaddr address)
{
	const struct cfi_section section = { .bytes = table->eh_frame,
					     .address = { table->address.value },
					     .is_eh_frame = true,
					     .big_endian = table->big_endian,
					     .word_size = (uint8_t)arch->word_size };
	const struct elf_addr as_made = { address.value - table->code_start.value +
					  table->made_at.value };
	struct elf_addr row_start;
	struct fde fde;
	struct rule rule;

	if (!find_fde(&section, table, as_made, &fde) ||
	    !cfi_row(&fde, arch, as_made, &rule, &row_start))
		return NULL;
	// V8 goes on to take the return address off the stack and drop the arguments, of which its
	// tables say nothing. The frame pointer is the better guide there.
	if (table->is_from_v8 && as_made.value != row_start.value && is_in_epilogue(arch, &rule))
		return NULL;

	const struct rule *kept = keep_rule(cache, &rule);
	const uint64_t key[] = { (uintptr_t)plain, (uintptr_t)kept };
	bool added = false;
	struct site *site = kept ? INTERNER_ADD(&cache->sites, key, &added) : NULL;

	if (site && added) {
		*site = *plain;
		site->for_plugin.flags |= P2P_SITE_HAS_CFI;
		site->rule = kept;
		site->rule_is_from_cfi = true;
		site->short_rule = rule_shorten(arch, kept);
	}
	return site;
}

size_t jit_site_cache_memory(const struct jit_site_cache *cache)
{
	return interner_memory(&cache->sites.table) + interner_memory(&cache->rules) +
	       interner_memory(&cache->expressions);
}

void jit_site_cache_release(struct jit_site_cache *cache)
{
	interner_release(&cache->sites.table);
	interner_release(&cache->rules);
	interner_release(&cache->expressions);
}
