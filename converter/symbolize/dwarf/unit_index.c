#include "symbolize/dwarf/unit_index.h"

#include "base/interner.h"
#include "base/memory.h"

struct builder {
	const struct debug_sections *sections;
	struct unit_index *index;
	uint64_t allowance;
	struct unit_cache units;

	struct interner listed; // the offsets of the units that .debug_aranges accounts for
};

// One set of .debug_aranges (6.1.2). The padding aligns the pairs, counted from the set's start:
//
//     | length | version | unit | address size | segment size | padding |
//     | start, size | start, size | ... | 0, 0 |
static bool add_listed_ranges(struct builder *builder, struct cursor *sets)
{
	uint8_t offset_size;
	size_t size = sets->left;
	struct cursor in = debug_contribution(sets, &offset_size);
	size -= sets->left;

	uint16_t version = cursor_u16(&in);
	struct unit_range item = { .unit_offset = cursor_unsigned(&in, offset_size) };
	uint8_t address_size = cursor_u8(&in), segment_size = cursor_u8(&in);
	if (version != 2 || (address_size != 4 && address_size != 8) || segment_size)
		return false;

	cursor_skip(&in, (in.left - size) % (2 * (size_t)address_size));
	size_t final_empty_ranges = 0;
	while (in.left) {
		item.range.start.value = cursor_unsigned(&in, address_size);
		item.range.end.value = item.range.start.value + cursor_unsigned(&in, address_size);
		final_empty_ranges =
			item.range.start.value == item.range.end.value ? final_empty_ranges + 1 : 0;
		if (debug_address_is_live(builder->sections, item.range.start) &&
		    !ARRAY_PUSH(builder->index, item))
			return false;
	}
	// One ends the set. More may be all that is left of its ranges, so the unit is asked too.
	if (final_empty_ranges > 1)
		return true;
	return !in.overrun &&
	       interner_add(&builder->listed, &item.unit_offset, sizeof(item.unit_offset), NULL);
}

static bool add_unit(struct builder *builder, struct unit *unit, uint64_t offset)
{
	struct unit_range item = { .unit_offset = offset };
	struct attribute values[ATTRIBUTE_COUNT];
	struct entry root;

	if (!entry_at(unit, unit->root, &root) || !entry_read(&root, values))
		return false;

	// perf inject --jit writes a lone unit that has lines but does not say for what code.
	if (unit->bytes.size == builder->sections->bytes[DEBUG_INFO].size && unit->has_lines &&
	    !values[AT_LOW_PC].form && !values[AT_RANGES].form) {
		item.range.end.value = UINT64_MAX;
		return ARRAY_PUSH(builder->index, item);
	}

	struct range_reader ranges = ranges_begin(unit, values, &builder->allowance);
	while (ranges_next(&ranges, &item.range))
		if (!ARRAY_PUSH(builder->index, item))
			return false;
	return !ranges.in.overrun;
}

// Type units have no code, and may be most of the units.
static enum dwarf_fault add_unit_at(struct builder *builder, uint64_t offset)
{
	struct unit header = { .sections = builder->sections };
	if (unit_read_header(&header, offset) && unit_is_type(&header))
		return DWARF_SOUND;

	struct unit *unit = unit_at(&builder->units, offset);
	if (!unit)
		return unit_fault_at(&builder->units, offset);
	return add_unit(builder, unit, offset) ? DWARF_SOUND
					       : unit_explain(unit, DWARF_DAMAGED_UNIT);
}

// A program that was built with two compilers has a table for only some of its units.
static void add_unlisted_units(struct builder *builder, const struct elf_file *file)
{
	const uint8_t *info = builder->sections->bytes[DEBUG_INFO].data;
	uint64_t offset = 0, resident = 0;

	for (uint64_t next; unit_skip(builder->sections, offset, &next); offset = next) {
		// A look at each header would otherwise bring in most of the section.
		if (offset - resident >= 4 * (uint64_t)RESIDENCY_UNIT) {
			elf_file_evict(file, (struct span){ info + resident, offset - resident });
			resident = offset;
		}
		if (interner_find(&builder->listed, &offset, sizeof(offset)))
			continue;

		enum dwarf_fault fault = add_unit_at(builder, offset);
		if (fault)
			builder->index->fault = fault;
	}
	if (offset != builder->sections->bytes[DEBUG_INFO].size)
		builder->index->fault = DWARF_DAMAGED_UNIT;
}

void unit_index_build(const struct elf_file *file, const struct debug_sections *sections,
		      struct unit_index *index)
{
	struct builder builder = { .sections = sections,
				   .index = index,
				   .units.sections = sections,
				   .allowance = ranges_allowance(
					   sections, sections->bytes[DEBUG_INFO].size) };
	struct cursor sets = debug_cursor(sections, DEBUG_ARANGES, 0);

	// This table, which clang does not write, only saves time: each unit says the same.
	while (sets.left && add_listed_ranges(&builder, &sets))
		;
	add_unlisted_units(&builder, file);
	interner_release(&builder.listed);
	unit_cache_clear(&builder.units);
}
