#include "symbolize/dwarf/split.h"

#include "binary/files.h"
#include "symbolize/dwarf/package.h"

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
		if (!unit || unit_is_type(unit) || unit->id != skeleton->id)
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

// gcc gives each type unit a .debug_info.dwo of its own, ahead of the one that we want.
static bool accept_file(struct elf_file *file, void *context)
{
	struct opening *opening = context;
	struct split_unit *split = opening->split;

	split->sections = debug_sections_read(file, ".dwo");
	for (struct elf_section *info = NULL;
	     (info = debug_section_after(file, ".debug_info.dwo", info));) {
		split->sections.bytes[DEBUG_INFO] = elf_section_bytes(file, info);
		if (join_skeleton(split, opening->skeleton))
			return true;
	}
	return false;
}

bool split_unit_open(struct split_unit *split, struct binary_finder *finder, struct binary *bin,
		     const struct unit *skeleton)
{
	struct elf_file *package = binary_files(bin)->in_role[ROLE_PACKAGE];
	struct opening opening = { .split = split, .skeleton = skeleton };

	if (package && package_slice(package, skeleton->id, false, &split->sections) &&
	    join_skeleton(split, skeleton)) {
		split->path = package->path;
		split->types = (struct type_units){ .file = package, .is_package = true };
		return true;
	}
	split->file = binary_finder_open_split(finder, bin, skeleton->folder, skeleton->split_name,
					       accept_file, &opening);
	split->path = split->file ? split->file->path : NULL;
	split->types = (struct type_units){ .file = split->file, .sections = &split->sections };
	return split->file;
}

void split_unit_close(struct split_unit *split)
{
	unit_cache_clear(&split->cache);
	type_units_release(&split->types);
	elf_file_free(split->file);
	*split = (struct split_unit){ 0 };
}
