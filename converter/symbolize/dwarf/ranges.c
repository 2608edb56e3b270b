#include "symbolize/dwarf/ranges.h"

static struct elf_addr past(struct elf_addr start, uint64_t distance)
{
	return (struct elf_addr){ start.value + distance };
}

// DW_FORM_rnglistx is an index in a table of offsets, which count from the start of that table.
static struct cursor coded_list(const struct unit *unit, struct attribute attribute)
{
	uint64_t value = attribute.number;
	if (attribute.form != DW_FORM_rnglistx)
		return debug_cursor(unit->sections, DEBUG_RNGLISTS, value);

	struct cursor list = debug_cursor(unit->sections, DEBUG_RNGLISTS, unit->rnglists_base);
	struct cursor offsets = list;
	cursor_array(&offsets, value, unit->encoding.offset_size);
	cursor_skip(&list, cursor_unsigned(&offsets, unit->encoding.offset_size));
	return offsets.overrun ? offsets : list;
}

uint64_t ranges_allowance(const struct debug_sections *sections, size_t size)
{
	enum {
		ITEMS_PER_BYTE = 8 // leaves room for shared lists; past it, lists count as damaged
	};

	return ITEMS_PER_BYTE * ((uint64_t)size + sections->bytes[DEBUG_RANGES].size +
				 sections->bytes[DEBUG_RNGLISTS].size);
}

struct range_reader ranges_begin(const struct unit *unit, const struct attribute *values,
				 uint64_t *allowance)
{
	struct range_reader reader = { .unit = unit, .base = unit->base_address };
	struct address_range *single = &reader.single;

	reader.allowance = allowance;

	if (values[AT_RANGES].form && unit->encoding.version >= 5) {
		reader.kind = RANGES_CODED;
		reader.in = coded_list(unit, values[AT_RANGES]);
	} else if (values[AT_RANGES].form) {
		reader.kind = RANGES_PAIRS;
		reader.in = debug_cursor(unit->sections, DEBUG_RANGES,
					 unit->ranges_base + values[AT_RANGES].number);
	} else if (attribute_address(unit, values[AT_LOW_PC], &single->start)) {
		reader.kind = RANGES_SINGLE;
		// A high pc that is a constant is a size.
		if (!attribute_address(unit, values[AT_HIGH_PC], &single->end))
			single->end = past(single->start, attribute_number(values[AT_HIGH_PC]));
	}
	return reader;
}

// Each of these reads one item, which may leave `ret` empty, and returns false at the list's end.

static bool read_pair(struct range_reader *reader, struct address_range *ret)
{
	uint8_t size = reader->unit->encoding.address_size;
	uint64_t first = cursor_unsigned(&reader->in, size);
	uint64_t second = cursor_unsigned(&reader->in, size);

	// All ones sets the base, and two zeros end the list.
	if (first == (size == 8 ? UINT64_MAX : UINT32_MAX))
		reader->base.value = second;
	else
		*ret = (struct address_range){ past(reader->base, first),
					       past(reader->base, second) };
	return first || second;
}

static bool read_coded(struct range_reader *reader, struct address_range *ret)
{
	const struct unit *unit = reader->unit;
	struct cursor *in = &reader->in;

	switch (cursor_u8(in)) {
	case DW_RLE_end_of_list:
		return false;
	case DW_RLE_base_addressx:
		reader->base = unit_address(unit, cursor_uleb128(in));
		break;
	case DW_RLE_startx_endx:
		ret->start = unit_address(unit, cursor_uleb128(in));
		ret->end = unit_address(unit, cursor_uleb128(in));
		break;
	case DW_RLE_startx_length:
		ret->start = unit_address(unit, cursor_uleb128(in));
		ret->end = past(ret->start, cursor_uleb128(in));
		break;
	case DW_RLE_offset_pair:
		ret->start = past(reader->base, cursor_uleb128(in));
		ret->end = past(reader->base, cursor_uleb128(in));
		break;
	case DW_RLE_base_address:
		reader->base.value = cursor_unsigned(in, unit->encoding.address_size);
		break;
	case DW_RLE_start_end:
		ret->start.value = cursor_unsigned(in, unit->encoding.address_size);
		ret->end.value = cursor_unsigned(in, unit->encoding.address_size);
		break;
	case DW_RLE_start_length:
		ret->start.value = cursor_unsigned(in, unit->encoding.address_size);
		ret->end = past(ret->start, cursor_uleb128(in));
		break;
	default:
		cursor_fail(in);
	}
	return true;
}

bool ranges_next(struct range_reader *reader, struct address_range *ret)
{
	while (reader->kind != RANGES_NONE) {
		bool has_more = false;

		if (*reader->allowance)
			--*reader->allowance;
		else
			cursor_fail(&reader->in);
		*ret = reader->single;
		if (reader->kind != RANGES_SINGLE)
			has_more = reader->kind == RANGES_PAIRS ? read_pair(reader, ret)
								: read_coded(reader, ret);
		if (!has_more || reader->in.overrun)
			reader->kind = RANGES_NONE;
		ret->start.value &= ~reader->unit->sections->mode_mask;
		ret->end.value &= ~reader->unit->sections->mode_mask;
		if (!reader->in.overrun && ret->start.value < ret->end.value &&
		    debug_address_is_live(reader->unit->sections, ret->start))
			return true;
	}
	return false;
}
