#include "symbolize/dwarf/unit.h"

#include "base/bisect.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbolize/dwarf/entry.h"
#include "symbolize/names.h"

static const char *string_at(const struct debug_sections *sections, enum debug_section section,
			     uint64_t offset)
{
	struct span strings = sections->bytes[section];

	return offset < strings.size ? (const char *)strings.data + offset : NULL;
}

static uint64_t table_entry(const struct unit *unit, enum debug_section section, uint64_t base,
			    uint64_t index, uint8_t size)
{
	struct cursor in = debug_cursor(unit->sections, section, base);

	cursor_array(&in, index, size);
	uint64_t value = cursor_unsigned(&in, size);
	return in.overrun ? UINT64_MAX : value;
}

static const char *string_of_any_size(const struct unit *unit, struct attribute attribute)
{
	const struct unit_cache *supplement = unit->cache->supplement;

	switch (attribute.form) {
	case DW_FORM_string:
		return attribute.text;
	case DW_FORM_strp:
		return string_at(unit->sections, DEBUG_STR, attribute.number);
	case DW_FORM_line_strp:
		return string_at(unit->sections, DEBUG_LINE_STR, attribute.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return supplement ? string_at(supplement->sections, DEBUG_STR, attribute.number)
				  : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return string_at(unit->sections, DEBUG_STR,
				 table_entry(unit, DEBUG_STR_OFFSETS, unit->str_offsets_base,
					     attribute.number, unit->str_offset_size));
	default:
		return NULL;
	}
}

const char *attribute_string(const struct unit *unit, struct attribute attribute)
{
	const char *text = string_of_any_size(unit, attribute);

	return text && strnlen(text, MAX_NAME_SIZE + 1) <= MAX_NAME_SIZE ? text : NULL;
}

// The dwz file's absence has a warning of its own.
bool attribute_string_is_damaged(const struct unit *unit, struct attribute attribute)
{
	if (!attribute.form || attribute.form == DW_FORM_strp_sup ||
	    attribute.form == DW_FORM_GNU_strp_alt)
		return false;

	const char *text = string_of_any_size(unit, attribute);
	return !text || debug_string_is_zeroed(unit->sections, text);
}

uint32_t attribute_number(struct attribute attribute)
{
	if (attribute.form == DW_FORM_string || attribute.number > UINT32_MAX)
		return 0;
	return (uint32_t)attribute.number;
}

struct elf_addr unit_address(const struct unit *unit, uint64_t index)
{
	const uint8_t size = unit->encoding.address_size;

	return (struct elf_addr){ table_entry(unit, DEBUG_ADDR, unit->addr_base, index, size) };
}

bool attribute_address(const struct unit *unit, struct attribute attribute, struct elf_addr *ret)
{
	switch (attribute.form) {
	case DW_FORM_addr:
		ret->value = attribute.number;
		return true;
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		*ret = unit_address(unit, attribute.number);
		return true;
	case FORM_LLVM_ADDRX_OFFSET:
		*ret = unit_address(unit, (uint32_t)attribute.number);
		if (debug_address_is_live(unit->sections, *ret))
			ret->value += attribute.number >> 32;
		return true;
	default:
		return false;
	}
}

// The header (7.5.1.1) changed its order in version 5:
//
//     2 to 4  | length | version | abbreviations | address size |
//     5       | length | version | type | address size | abbreviations | more, by type |
bool unit_read_header(struct unit *unit, uint64_t offset)
{
	struct encoding *encoding = &unit->encoding;
	struct cursor section = debug_cursor(unit->sections, DEBUG_INFO, offset);
	struct span rest = { section.at, section.left };
	struct cursor in = debug_contribution(&section, &encoding->offset_size);

	unit->bytes = (struct span){ rest.data, rest.size - section.left };
	encoding->version = cursor_u16(&in);
	if (encoding->version >= 5) {
		unit->type = cursor_u8(&in);
		encoding->address_size = cursor_u8(&in);
	}
	unit->abbreviations_offset = cursor_unsigned(&in, encoding->offset_size);
	if (encoding->version < 5) {
		unit->type = unit->sections->is_debug_types ? DW_UT_type : DW_UT_compile;
		encoding->address_size = cursor_u8(&in);
	}
	if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile || unit_is_type(unit))
		unit->id = cursor_u64(&in);
	if (unit_is_type(unit))
		unit->type_offset = cursor_unsigned(&in, encoding->offset_size);
	unit->root = in.at;
	return !in.overrun && encoding->version >= 2 && encoding->version <= DRAFT_VERSION &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

static uint64_t length_size(uint8_t offset_size)
{
	return offset_size == 8 ? 12 : 4;
}

// A split unit states no bases: its tables are the first in their sections. That of string offsets
// has a width of its own, since llvm-dwp widens it once a package has 4 GiB of strings.
static void assume_bases(struct unit *unit)
{
	enum {
		STR_OFFSETS_FIELDS_SIZE = 4, // of the section's header, after its length
		RNGLISTS_FIELDS_SIZE = 8,
	};
	struct cursor offsets = debug_cursor(unit->sections, DEBUG_STR_OFFSETS, 0);

	unit->str_offset_size = unit->encoding.offset_size;
	if (unit->encoding.version < 5)
		return;
	if (unit->type == DW_UT_split_compile || unit->type == DW_UT_split_type)
		debug_contribution(&offsets, &unit->str_offset_size);
	unit->str_offsets_base = length_size(unit->str_offset_size) + STR_OFFSETS_FIELDS_SIZE;
	unit->rnglists_base = length_size(unit->encoding.offset_size) + RNGLISTS_FIELDS_SIZE;
}

// The bases are set first, since the root's own strings and addresses may be indexes that need
// them.
static bool read_root(struct unit *unit)
{
	struct attribute values[ATTRIBUTE_COUNT];
	struct entry root;

	// gold's incremental links leave room as units without entries.
	unit->is_filler = unit->root == unit->bytes.data + unit->bytes.size || !*unit->root;
	unit->abbreviations = abbreviation_tables_get(&unit->cache->abbreviations,
						      unit->sections->bytes[DEBUG_ABBREV],
						      unit->abbreviations_offset, unit->encoding);
	if (!unit->abbreviations || !entry_at(unit, unit->root, &root) ||
	    !entry_read(&root, values))
		return false;
	assume_bases(unit);
	if (values[AT_STR_OFFSETS_BASE].form)
		unit->str_offsets_base = values[AT_STR_OFFSETS_BASE].number;
	if (values[AT_RNGLISTS_BASE].form)
		unit->rnglists_base = values[AT_RNGLISTS_BASE].number;
	if (values[AT_SPLIT_ID].form)
		unit->id = values[AT_SPLIT_ID].number;
	unit->addr_base = values[AT_ADDR_BASE].number;
	unit->split_ranges_base = values[AT_SPLIT_RANGES_BASE].number;
	unit->language =
		language_from_codes(values[AT_LANGUAGE].number, values[AT_LANGUAGE_NAME].number);
	unit->is_by_gcc =
		text_starts_with(attribute_string(unit, values[AT_PRODUCER]) ?: "", "GNU ");
	unit->has_lines = values[AT_LINES].form;
	unit->line_offset = values[AT_LINES].number;
	unit->split_name = attribute_string(unit, values[AT_SPLIT_NAME]);
	unit->folder = attribute_string(unit, values[AT_FOLDER]);
	if (!unit->folder)
		unit->folder = "";
	attribute_address(unit, values[AT_LOW_PC], &unit->base_address);
	return true;
}

// An unreadable unit stays in the cache without a root, so that it is tried only once.
struct unit *unit_at(struct unit_cache *cache, uint64_t offset)
{
	bool added;

	struct unit *unit = INTERNER_ADD(&cache->units, offset, &added);
	if (unit && added) {
		*unit = (struct unit){ .cache = cache, .sections = cache->sections };
		if (!unit_read_header(unit, offset) || !read_root(unit))
			unit->root = NULL;
	}
	return unit && unit->root ? unit : NULL;
}

enum dwarf_fault unit_explain(const struct unit *unit, enum dwarf_fault fault)
{
	enum {
		LAST_LIKELY_VERSION = 9
	};
	const uint16_t version = unit->encoding.version;

	if (!fault || fault >= DWARF_UNSUPPORTED_VERSION)
		return fault;
	if (version > LAST_FINAL_VERSION && version <= LAST_LIKELY_VERSION)
		return DWARF_UNSUPPORTED_VERSION;
	return unit->abbreviations && unit->abbreviations->has_foreign_form ? DWARF_UNSUPPORTED_FORM
									    : fault;
}

enum dwarf_fault unit_fault_at(const struct unit_cache *cache, uint64_t offset)
{
	const struct unit *unit = INTERNER_FIND(&cache->units, offset);

	return unit && !unit->is_filler ? unit_explain(unit, DWARF_DAMAGED_UNIT) : DWARF_SOUND;
}

bool unit_skip(const struct debug_sections *sections, uint64_t offset, uint64_t *next)
{
	struct cursor in = debug_cursor(sections, DEBUG_INFO, offset);
	uint8_t offset_size;
	bool is_empty = !debug_contribution(&in, &offset_size).left;

	*next = sections->bytes[DEBUG_INFO].size - in.left;
	return !is_empty;
}

struct unit *unit_around(struct unit_cache *cache, uint64_t offset)
{
	if (!cache->starts.count)
		for (uint64_t at = 0, next; unit_skip(cache->sections, at, &next); at = next)
			if (!ARRAY_PUSH(&cache->starts, at))
				return NULL;

	size_t before = offsets_up_to(cache->starts.items, cache->starts.count, offset);
	return before ? unit_at(cache, cache->starts.items[before - 1]) : NULL;
}

size_t offsets_up_to(const uint64_t *offsets, size_t count, uint64_t limit)
{
	return BISECT(i, count, offsets[i] <= limit);
}

void unit_cache_clear(struct unit_cache *cache)
{
	interner_release(&cache->units.table);
	abbreviation_tables_release(&cache->abbreviations);
	free(cache->starts.items);
	*cache =
		(struct unit_cache){ .sections = cache->sections, .supplement = cache->supplement };
}
