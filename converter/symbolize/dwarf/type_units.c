#include "symbolize/dwarf/type_units.h"

#include "symbolize/dwarf/package.h"

struct type_place {
	struct span bytes;
	bool is_debug_types;
};

static void index_section(struct type_units *types, struct span bytes, bool is_debug_types)
{
	struct debug_sections sections = *types->sections;

	sections.bytes[DEBUG_INFO] = bytes;
	sections.is_debug_types = is_debug_types;
	for (uint64_t offset = 0, next; unit_skip(&sections, offset, &next); offset = next) {
		struct unit unit = { .sections = &sections };
		if (!unit_read_header(&unit, offset) || !unit_is_type(&unit))
			continue;

		struct type_place *place = INTERNER_ADD(&types->places, unit.id, NULL);
		if (place)
			*place = (struct type_place){ unit.bytes, is_debug_types };
	}
}

static void index_file(struct type_units *types)
{
	static const char *const names[] = { ".debug_info", ".debug_info.dwo", ".debug_types",
					     ".debug_types.dwo" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		for (struct elf_section *section = NULL;
		     (section = debug_section_after(types->file, names[i], section));)
			index_section(types, elf_section_bytes(types->file, section),
				      strstr(names[i], "types"));
	types->is_indexed = true;
}

static bool find_sections(struct type_units *types, uint64_t signature, struct debug_sections *ret)
{
	if (types->is_package)
		return package_slice(types->file, signature, true, ret);
	if (!types->is_indexed)
		index_file(types);

	const struct type_place *place = INTERNER_FIND(&types->places, signature);
	if (!place)
		return false;
	*ret = *types->sections;
	ret->bytes[DEBUG_INFO] = place->bytes;
	ret->is_debug_types = place->is_debug_types;
	return true;
}

void type_units_release(struct type_units *types)
{
	interner_release(&types->places.table);
}

bool type_unit_open(struct type_unit *unit, struct type_units *types, uint64_t signature)
{
	if (!find_sections(types, signature, &unit->sections))
		return false;
	unit->cache.sections = &unit->sections;

	struct unit *found = unit_at(&unit->cache, 0);
	return found && found->type_offset < found->bytes.size &&
	       entry_at(found, found->bytes.data + found->type_offset, &unit->type);
}

void type_unit_close(struct type_unit *unit)
{
	unit_cache_clear(&unit->cache);
}
