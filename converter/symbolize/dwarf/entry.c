#include "symbolize/dwarf/entry.h"

static struct cursor cursor_from(const struct unit *unit, const uint8_t *at)
{
	return cursor_at(unit->bytes, (uint64_t)(at - unit->bytes.data),
			 unit->sections->big_endian);
}

// Any number of others may refer to an entry, and each has it read again.
static struct cursor cursor_for_entry(const struct unit *unit, const uint8_t *at)
{
	struct cursor in = cursor_from(unit, at);

	return cursor_split(&in, MIN(in.left, MAX_ENTRY_SIZE));
}

bool entry_at(struct unit *unit, const uint8_t *start, struct entry *ret)
{
	struct cursor in = cursor_for_entry(unit, start);
	uint64_t code = cursor_uleb128(&in);

	*ret = (struct entry){ unit, abbreviations_find(unit->abbreviations, code), start, in.at };
	return ret->abbreviation;
}

// Most GNU attributes are those of split DWARF before version 5, and the MIPS one is what compilers
// on every machine used before version 4.
static enum attribute_slot slot_of(uint32_t name)
{
	enum {
		LANGUAGE_NAME = 0x90, // of version 6
		GNU_DISCRIMINATOR = 0x2136,
		ZIG_PARENT = 0x2ccd,
	};
	static const uint8_t slots[] = {
		[DW_AT_low_pc] = AT_LOW_PC,
		[DW_AT_high_pc] = AT_HIGH_PC,
		[DW_AT_ranges] = AT_RANGES,
		[DW_AT_name] = AT_NAME,
		[DW_AT_linkage_name] = AT_LINKAGE_NAME,
		[DW_AT_MIPS_linkage_name] = AT_LINKAGE_NAME,
		[DW_AT_decl_line] = AT_DECL_LINE,
		[DW_AT_abstract_origin] = AT_ABSTRACT_ORIGIN,
		[DW_AT_specification] = AT_SPECIFICATION,
		[DW_AT_signature] = AT_SIGNATURE,
		[ZIG_PARENT] = AT_ZIG_PARENT,
		[DW_AT_call_file] = AT_CALL_FILE,
		[DW_AT_call_line] = AT_CALL_LINE,
		[DW_AT_call_column] = AT_CALL_COLUMN,
		[GNU_DISCRIMINATOR] = AT_CALL_DISCRIMINATOR,
		[DW_AT_language] = AT_LANGUAGE,
		[LANGUAGE_NAME] = AT_LANGUAGE_NAME,
		[DW_AT_producer] = AT_PRODUCER,
		[DW_AT_comp_dir] = AT_FOLDER,
		[DW_AT_stmt_list] = AT_LINES,
		[DW_AT_addr_base] = AT_ADDR_BASE,
		[DW_AT_GNU_addr_base] = AT_ADDR_BASE,
		[DW_AT_rnglists_base] = AT_RNGLISTS_BASE,
		[DW_AT_str_offsets_base] = AT_STR_OFFSETS_BASE,
		[DW_AT_dwo_name] = AT_SPLIT_NAME,
		[DW_AT_GNU_dwo_name] = AT_SPLIT_NAME,
		[DW_AT_GNU_dwo_id] = AT_SPLIT_ID,
		[DW_AT_GNU_ranges_base] = AT_SPLIT_RANGES_BASE,
	};

	return name < COUNT_OF(slots) ? slots[name] : AT_IGNORED;
}

bool entry_read(const struct entry *entry, struct attribute values[ATTRIBUTE_COUNT])
{
	struct cursor in = cursor_for_entry(entry->unit, entry->attributes);

	memset(values, 0, ATTRIBUTE_COUNT * sizeof(*values));
	for (size_t i = 0; i < entry->abbreviation->count; i++) {
		const struct attribute_layout *layout = &entry->abbreviation->attributes[i];
		struct attribute *value = &values[slot_of(layout->name)];

		*value = form_read(&in, layout->form, entry->unit->encoding);
		if (layout->form == DW_FORM_implicit_const)
			value->number = layout->constant;
	}
	return !in.overrun;
}

static bool is_within_unit(struct attribute reference)
{
	return reference.form >= DW_FORM_ref1 && reference.form <= DW_FORM_ref_udata;
}

bool entry_follow(struct unit *unit, struct attribute reference, struct entry *ret)
{
	uint64_t offset = reference.number;

	if (!is_within_unit(reference)) {
		struct unit_cache *cache = unit->cache;
		if (reference.form == DW_FORM_GNU_ref_alt || reference.form == DW_FORM_ref_sup4 ||
		    reference.form == DW_FORM_ref_sup8)
			cache = cache->supplement;
		else if (reference.form != DW_FORM_ref_addr)
			return false;
		unit = cache ? unit_around(cache, offset) : NULL;
		if (!unit)
			return false;
		offset -= (uint64_t)(unit->bytes.data - cache->sections->bytes[DEBUG_INFO].data);
	}
	return offset < unit->bytes.size && entry_at(unit, unit->bytes.data + offset, ret);
}

// Steps over an entry's attributes, and over its children too if that is wanted and it tells where
// they end. Returns whether children follow.
static bool step_over(struct cursor *in, const struct unit *unit,
		      const struct abbreviation *abbreviation, bool needs_children)
{
	uint64_t fixed = 0;

	if (abbreviation->size != FORM_VARIES) {
		cursor_skip(in, (uint64_t)abbreviation->size);
		return abbreviation->has_children;
	}
	for (size_t i = 0; i < abbreviation->count; i++) {
		const struct attribute_layout *layout = &abbreviation->attributes[i];
		bool may_jump = layout->name == DW_AT_sibling && !needs_children;
		if (layout->size != FORM_VARIES && !may_jump) {
			fixed += (uint64_t)layout->size;
			continue;
		}
		cursor_skip(in, fixed);
		fixed = 0;

		struct attribute value = form_read(in, layout->form, unit->encoding);
		if (may_jump && is_within_unit(value)) {
			cursor_skip(in, value.number - (unit->bytes.size - in->left)); // never back
			return false;
		}
	}
	cursor_skip(in, fixed);
	return abbreviation->has_children;
}

bool entry_walk_next(struct entry_walk *walk, bool enter)
{
	struct entry *entry = &walk->entry;
	struct unit *unit = entry->unit;
	struct cursor in = cursor_from(unit, entry->attributes);
	size_t deepest = walk->depth + enter;

	walk->depth += step_over(&in, unit, entry->abbreviation, enter);
	while (walk->depth && in.left) {
		const uint8_t *start = in.at;
		uint64_t code = cursor_uleb128(&in);
		if (!code) {
			walk->depth--;
			deepest = MIN(deepest, walk->depth);
			continue;
		}

		const struct abbreviation *found = abbreviations_find(unit->abbreviations, code);
		if (!found) {
			cursor_fail(&in);
		} else if (walk->depth > deepest) {
			walk->depth += step_over(&in, unit, found, false);
		} else {
			*entry = (struct entry){ unit, found, start, in.at };
			return true;
		}
	}
	walk->failed = in.overrun;
	walk->unread = in.left;
	return false;
}
