// A .dwp package: many .dwo files with their sections joined, and an index of each unit's share.
#pragma once

#include "symbolize/dwarf/sections.h"

// The package's sections, cut down to what the unit's .dwo file had in them. `id` is a type unit's
// signature if `is_type`. False if the package lacks the unit.
bool package_slice(struct elf_file *package, uint64_t id, bool is_type, struct debug_sections *ret);
