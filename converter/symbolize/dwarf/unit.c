#include "symbolize/dwarf/unit.h"

const char unreadable_unit[] = "a DWARF unit is unreadable";

const char *attribute_string(Dwarf_Attribute *attribute)
{
	return attribute_exists(attribute) ? dwarf_formstring(attribute) : NULL;
}

uint32_t attribute_number(Dwarf_Attribute *attribute)
{
	Dwarf_Word value;

	if (!attribute_exists(attribute) || dwarf_formudata(attribute, &value) ||
	    value > UINT32_MAX)
		return 0;
	return (uint32_t)value;
}

struct cursor attribute_cursor(const struct unit *unit, const Dwarf_Attribute *attribute)
{
	return cursor_at(unit->bytes, (uintptr_t)attribute->valp - (uintptr_t)unit->bytes.data,
			 unit->sections->big_endian);
}

uint64_t attribute_offset(const struct unit *unit, const Dwarf_Attribute *attribute)
{
	struct cursor in = attribute_cursor(unit, attribute);

	switch (attribute->form) {
	case DW_FORM_sec_offset:
		return cursor_unsigned(&in, unit->offset_size);
	case DW_FORM_data4:
		return cursor_u32(&in);
	case DW_FORM_data8:
		return cursor_u64(&in);
	default:
		return cursor_uleb128(&in);
	}
}

uint64_t unit_address(const struct unit *unit, uint64_t index)
{
	struct cursor in = debug_cursor(unit->sections, DEBUG_ADDR, unit->addr_base);

	cursor_array(&in, index, unit->address_size);
	uint64_t address = cursor_unsigned(&in, unit->address_size);
	return in.overrun ? UINT64_MAX : address;
}

bool attribute_address(const struct unit *unit, const Dwarf_Attribute *attribute, uint64_t *ret)
{
	struct cursor in = attribute_cursor(unit, attribute);

	switch (attribute->form) {
	case DW_FORM_addr:
		*ret = cursor_unsigned(&in, unit->address_size);
		return true;
	case DW_FORM_addrx:
	case DW_FORM_GNU_addr_index:
		*ret = unit_address(unit, cursor_uleb128(&in));
		return true;
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
		*ret = unit_address(unit,
				    cursor_unsigned(&in, attribute->form - DW_FORM_addrx1 + 1));
		return true;
	default:
		return false;
	}
}

static int note_entry_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct entry *entry = context;

	switch (attribute->code) {
	case DW_AT_low_pc:
		entry->low_pc = *attribute;
		break;
	case DW_AT_high_pc:
		entry->high_pc = *attribute;
		break;
	case DW_AT_ranges:
		entry->ranges = *attribute;
		break;
	case DW_AT_name:
		entry->name = *attribute;
		break;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		entry->linkage_name = *attribute;
		break;
	case DW_AT_decl_line:
		entry->decl_line = *attribute;
		break;
	case DW_AT_abstract_origin:
		entry->origin = *attribute;
		break;
	case DW_AT_specification:
		if (!attribute_exists(&entry->origin))
			entry->origin = *attribute;
		break;
	case DW_AT_call_file:
		entry->call_file = *attribute;
		break;
	case DW_AT_call_line:
		entry->call_line = *attribute;
		break;
	default:
		break;
	}
	return DWARF_CB_OK;
}

bool entry_read(Dwarf_Die *die, struct entry *ret)
{
	*ret = (struct entry){ 0 };
	return dwarf_getattrs(die, note_entry_attribute, ret, 0) == 1;
}

static int note_unit_attribute(Dwarf_Attribute *attribute, void *context)
{
	struct unit *unit = context;

	switch (attribute->code) {
	case DW_AT_language:
		unit->language = attribute_number(attribute);
		break;
	case DW_AT_comp_dir:
		unit->folder = attribute_string(attribute);
		break;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		unit->split_name = attribute_string(attribute);
		break;
	case DW_AT_stmt_list:
		unit->has_lines = true;
		unit->line_offset = attribute_offset(unit, attribute);
		break;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		unit->addr_base = attribute_offset(unit, attribute);
		break;
	case DW_AT_rnglists_base:
		unit->rnglists_base = attribute_offset(unit, attribute);
		break;
	case DW_AT_GNU_ranges_base:
		unit->split_ranges_base = attribute_offset(unit, attribute);
		break;
	case DW_AT_GNU_dwo_id:
		unit->id = attribute_offset(unit, attribute);
		break;
	default:
		break;
	}
	return DWARF_CB_OK;
}

bool unit_skip(Dwarf *dwarf, uint64_t offset, uint64_t *next)
{
	return !dwarf_next_unit(dwarf, offset, next, NULL, NULL, NULL, NULL, NULL, NULL, NULL) &&
	       *next > offset;
}

bool unit_read(Dwarf *dwarf, const struct debug_sections *sections, uint64_t offset,
	       struct unit *ret)
{
	struct cursor in = debug_cursor(sections, DEBUG_INFO, offset);
	Dwarf_Off next;
	size_t header_size;
	struct entry root;

	*ret = (struct unit){ .sections = sections };
	if (dwarf_next_unit(dwarf, offset, &next, &header_size, NULL, NULL, NULL, NULL, NULL,
			    NULL) ||
	    !dwarf_offdie(dwarf, offset + header_size, &ret->root) ||
	    dwarf_cuoffset(&ret->root) != header_size ||
	    dwarf_cu_info(ret->root.cu, &ret->version, &ret->type, NULL, NULL, &ret->id,
			  &ret->address_size, &ret->offset_size))
		return false;
	ret->bytes = cursor_span(&in, next - offset);
	if (in.overrun || !entry_read(&ret->root, &root))
		return false;
	dwarf_getattrs(&ret->root, note_unit_attribute, ret, 0);
	attribute_address(ret, &root.low_pc, &ret->base_address);
	if (!ret->folder)
		ret->folder = "";
	return true;
}

struct entry_walk entry_walk_begin(const struct unit *unit)
{
	return (struct entry_walk){ .die = unit->root, .end = unit->bytes.data + unit->bytes.size };
}

bool entry_walk_next(struct entry_walk *walk, bool enter)
{
	Dwarf_Die next = { 0 };
	int result = enter ? dwarf_child(&walk->die, &next) : 1;

	if (result == 0)
		walk->depth++;
	else if (result > 0 && walk->depth)
		result = dwarf_siblingof(&walk->die, &next);
	walk->failed = result < 0;
	if (result == 0)
		walk->die = next;
	if (result <= 0 || !next.addr)
		return result == 0;

	// That was a last child. Going on from its end spares libdw from finding the parent's
	// sibling, for which it would parse all the children again unless the compiler left a
	// pointer.
	uint8_t *at = next.addr;
	for (; at < walk->end && !*at && walk->depth; at++)
		walk->depth--;
	walk->die = (Dwarf_Die){ .addr = at, .cu = walk->die.cu };
	return at < walk->end && walk->depth;
}
