// The DWARF sections that names and lines come from. No others are ever inflated.
#pragma once

#include "binary/elf_file.h"

// Roughly from large to small, which is the order to inflate them in.
enum debug_section {
	DEBUG_INFO,
	DEBUG_LINE,
	DEBUG_STR,
	DEBUG_ABBREV,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_LINE_STR,
	DEBUG_ARANGES,
	DEBUG_SECTION_COUNT,
};

struct debug_sections {
	struct span bytes[DEBUG_SECTION_COUNT];
	bool big_endian;
	bool is_debug_types; // that section stands in for .debug_info
	// Where the binary's code lies. Linkers point what they discarded somewhere outside.
	struct elf_addr code_start, code_end;
	// Bits that select an instruction set. gas leaves them in the addresses of its functions.
	uint64_t mode_mask;
};

const char *debug_section_name(enum debug_section section);

// `file` may be NULL. `suffix` is ".dwo" for split DWARF, or else "".
struct debug_sections debug_sections_read(struct elf_file *file, const char *suffix);

// A .dwo file has not been through the linker, so it may have many sections of one name. This gives
// each in turn, starting from NULL.
struct elf_section *debug_section_after(const struct elf_file *file, const char *name,
					struct elf_section *previous);

static inline struct cursor debug_cursor(const struct debug_sections *sections,
					 enum debug_section section, uint64_t offset)
{
	return cursor_at(sections->bytes[section], offset, sections->big_endian);
}

static inline bool debug_address_is_live(const struct debug_sections *sections,
					 struct elf_addr address)
{
	return address.value >= sections->code_start.value &&
	       address.value < sections->code_end.value;
}

// Whether a string of .debug_str lies in a run of zeros. A sound table may have one that is empty.
bool debug_string_is_zeroed(const struct debug_sections *sections, const char *text);

// Steps over a length and as many bytes, and returns a cursor on those. The form of the length
// tells whether offsets within are 4 or 8 bytes.
struct cursor debug_contribution(struct cursor *in, uint8_t *offset_size);
