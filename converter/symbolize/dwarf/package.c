#include "symbolize/dwarf/package.h"

#include <dwarf.h>

// An index, in version 5 and GNU's version 2. Its layout (7.3.5.3) is a hash table that
// leads to a row of two tables:
//
//     version | column count | unit count | slot count
//     ids      a u64 for each slot
//     rows     a u32 for each slot
//     columns  which section each column is for
//     offsets  unit count x column count
//     sizes    the same
struct package_index {
	bool is_gnu, big_endian;
	uint32_t column_count, slot_count;
	struct span ids, rows, columns, offsets, sizes;
};

static bool package_index_read(struct elf_file *package, const char *name,
			       struct package_index *ret)
{
	struct cursor in = cursor_over(elf_file_bytes(package, name), package->big_endian);

	ret->big_endian = package->big_endian;
	ret->is_gnu = cursor_u32(&in) == 2;
	ret->column_count = cursor_u32(&in);
	uint64_t cell_count = (uint64_t)cursor_u32(&in) * ret->column_count;
	ret->slot_count = cursor_u32(&in);
	ret->ids = cursor_array(&in, ret->slot_count, sizeof(uint64_t));
	ret->rows = cursor_array(&in, ret->slot_count, sizeof(uint32_t));
	ret->columns = cursor_array(&in, ret->column_count, sizeof(uint32_t));
	ret->offsets = cursor_array(&in, cell_count, sizeof(uint32_t));
	ret->sizes = cursor_array(&in, cell_count, sizeof(uint32_t));
	return !in.overrun;
}

static uint32_t cell(const struct package_index *index, struct span table, uint64_t number)
{
	struct cursor in = cursor_at(table, number * sizeof(uint32_t), index->big_endian);

	return cursor_u32(&in);
}

// Counted from 1; 0 if the package lacks the unit. The low half of the id picks the first slot, and
// the high half an odd stride.
static uint32_t package_row(const struct package_index *index, uint64_t id)
{
	uint64_t mask = index->slot_count - 1, slot = id & mask;

	for (uint32_t tries = 0; tries < index->slot_count; tries++) {
		uint32_t row = cell(index, index->rows, slot);
		if (!row || load_u64(index->ids.data + slot * sizeof(id), index->big_endian) == id)
			return row;
		slot = (slot + ((id >> 32 & mask) | 1)) & mask;
	}
	return 0;
}

// GNU's version gives the number of DW_SECT_RNGLISTS to another section, and has one for
// .debug_types.
static enum debug_section column_section(const struct package_index *index, uint32_t column)
{
	enum {
		GNU_SECT_TYPES = 2
	};

	switch (cell(index, index->columns, column)) {
	case DW_SECT_INFO:
	case GNU_SECT_TYPES:
		return DEBUG_INFO;
	case DW_SECT_ABBREV:
		return DEBUG_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return index->is_gnu ? DEBUG_SECTION_COUNT : DEBUG_RNGLISTS;
	default:
		return DEBUG_SECTION_COUNT;
	}
}

bool package_slice(struct elf_file *package, uint64_t id, bool is_type, struct debug_sections *ret)
{
	const char *name = is_type ? ".debug_tu_index" : ".debug_cu_index";
	struct package_index index;
	uint32_t row = package_index_read(package, name, &index) ? package_row(&index, id) : 0;
	if (!row)
		return false;

	*ret = debug_sections_read(package, ".dwo");
	ret->is_debug_types = is_type && index.is_gnu;
	if (ret->is_debug_types)
		ret->bytes[DEBUG_INFO] = elf_file_bytes(package, ".debug_types.dwo");
	for (uint32_t column = 0; column < index.column_count; column++) {
		enum debug_section section = column_section(&index, column);
		if (section == DEBUG_SECTION_COUNT)
			continue;

		uint64_t number = (uint64_t)(row - 1) * index.column_count + column;
		struct cursor in = debug_cursor(ret, section, cell(&index, index.offsets, number));
		ret->bytes[section] = cursor_span(&in, cell(&index, index.sizes, number));
	}
	return true;
}
