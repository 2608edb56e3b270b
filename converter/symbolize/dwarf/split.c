#include "symbolize/dwarf/split.h"

#include "binary/files.h"

struct opening {
	struct split_unit *split;
	const struct unit *skeleton;
};

// Whatever needed relocating has stayed behind with the skeleton.
static bool join_skeleton(struct split_unit *split, const struct unit *skeleton)
{
	split->sections.bytes[DEBUG_ADDR] = skeleton->sections->bytes[DEBUG_ADDR];
	split->sections.bytes[DEBUG_RANGES] = skeleton->sections->bytes[DEBUG_RANGES];
	split->sections.code_start = skeleton->sections->code_start;
	split->sections.code_end = skeleton->sections->code_end;
	split->sections.mode_mask = skeleton->sections->mode_mask;
	split->cache.sections = &split->sections;
	for (uint64_t offset = 0, next; unit_skip(&split->sections, offset, &next); offset = next) {
		struct unit *unit = unit_at(&split->cache, offset);
		if (!unit || unit->type == DW_UT_split_type || unit->id != skeleton->id)
			continue;
		unit->base_address = skeleton->base_address;
		unit->addr_base = skeleton->addr_base;
		unit->ranges_base = skeleton->split_ranges_base;
		split->unit = unit;
		return true;
	}
	unit_cache_clear(&split->cache);
	return false;
}

static bool accept_file(struct elf_file *file, void *context)
{
	struct opening *opening = context;

	opening->split->sections = debug_sections_read(file, ".dwo");
	return join_skeleton(opening->split, opening->skeleton);
}

// .debug_cu_index, in version 5 and GNU's version 2. Its layout (7.3.5.3) is a hash table that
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

static bool package_index_read(struct elf_file *package, struct package_index *ret)
{
	struct cursor in =
		cursor_over(elf_file_bytes(package, ".debug_cu_index"), package->big_endian);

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

// GNU's version gives the number of DW_SECT_RNGLISTS to another section.
static enum debug_section column_section(const struct package_index *index, uint32_t column)
{
	switch (cell(index, index->columns, column)) {
	case DW_SECT_INFO:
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

// Cuts the package's sections down to what the unit's .dwo file had in them.
static bool slice_package(struct elf_file *package, uint64_t id, struct debug_sections *ret)
{
	struct package_index index;
	uint32_t row = package_index_read(package, &index) ? package_row(&index, id) : 0;
	if (!row)
		return false;

	*ret = debug_sections_read(package, ".dwo");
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

bool split_unit_open(struct split_unit *split, struct binary_finder *finder, struct binary *bin,
		     const struct unit *skeleton)
{
	struct elf_file *package = binary_files(bin)->in_role[ROLE_PACKAGE];
	struct opening opening = { .split = split, .skeleton = skeleton };

	if (package && slice_package(package, skeleton->id, &split->sections) &&
	    join_skeleton(split, skeleton)) {
		split->path = package->path;
		return true;
	}
	split->file = binary_finder_open_split(finder, bin, skeleton->folder, skeleton->split_name,
					       accept_file, &opening);
	split->path = split->file ? split->file->path : NULL;
	return split->file;
}

void split_unit_close(struct split_unit *split)
{
	unit_cache_clear(&split->cache);
	elf_file_free(split->file);
	*split = (struct split_unit){ 0 };
}
