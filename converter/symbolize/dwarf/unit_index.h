// Which compilation unit covers which addresses.
#pragma once

#include "symbolize/dwarf/ranges.h"

struct unit_range {
	struct address_range range;
	uint64_t unit_offset;
};

// In no order. Ranges overlap where several units had a copy of one function.
struct unit_index {
	struct unit_range *items;
	size_t count, capacity;
	enum dwarf_fault fault;
};

// Fills a zeroed index, whose items the caller frees. It has gaps if memory ran out.
void unit_index_build(const struct elf_file *file, const struct debug_sections *sections,
		      struct unit_index *index);
