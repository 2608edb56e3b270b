#include "symbolize/dwarf/sections.h"

#include <stdio.h>

const char *debug_section_name(enum debug_section section)
{
	static const char *const names[] = {
		[DEBUG_INFO] = ".debug_info",
		[DEBUG_LINE] = ".debug_line",
		[DEBUG_STR] = ".debug_str",
		[DEBUG_ABBREV] = ".debug_abbrev",
		[DEBUG_RANGES] = ".debug_ranges",
		[DEBUG_RNGLISTS] = ".debug_rnglists",
		[DEBUG_STR_OFFSETS] = ".debug_str_offsets",
		[DEBUG_ADDR] = ".debug_addr",
		[DEBUG_LINE_STR] = ".debug_line_str",
		[DEBUG_ARANGES] = ".debug_aranges",
	};

	return names[section];
}

static void find_code(const struct elf_file *file, struct debug_sections *ret)
{
	ret->code_start.value = UINT64_MAX;
	for (size_t i = 0; i < file->section_count; i++) {
		const struct elf_section *section = &file->sections[i];
		if (!(section->flags & SHF_EXECINSTR) || !section->size)
			continue;
		ret->code_start.value = MIN(ret->code_start.value, section->address.value);
		ret->code_end.value =
			MAX(ret->code_end.value, section->address.value + section->size);
	}
}

// Zeros read as empty strings and empty lists, but only gold's incremental links leave so many
// in a row.
static bool ends_in_zeros(struct span bytes)
{
	enum {
		FEWEST = 8, // if they are the whole section
		ENOUGH = 64,
	};
	static const uint8_t zeros[ENOUGH];
	size_t size = MIN(bytes.size, ENOUGH);

	return size >= FEWEST && !memcmp(bytes.data + bytes.size - size, zeros, size);
}

struct debug_sections debug_sections_read(struct elf_file *file, const char *suffix)
{
	struct debug_sections sections = { 0 };
	if (!file)
		return sections;

	for (enum debug_section i = 0; i < DEBUG_SECTION_COUNT; i++) {
		char name[32];
		snprintf(name, sizeof(name), "%s%s", debug_section_name(i), suffix);
		sections.bytes[i] = elf_file_bytes(file, name);
	}
	sections.bytes[DEBUG_STR] = elf_checked_strings(file, sections.bytes[DEBUG_STR]);
	sections.bytes[DEBUG_LINE_STR] = elf_checked_strings(file, sections.bytes[DEBUG_LINE_STR]);
	if ((ends_in_zeros(sections.bytes[DEBUG_STR]) ||
	     ends_in_zeros(sections.bytes[DEBUG_LINE_STR]) ||
	     ends_in_zeros(sections.bytes[DEBUG_RNGLISTS])) &&
	    !elf_file_section(file, ".gnu_incremental_inputs"))
		file->damage = "a DWARF section is overwritten with zeros";
	sections.big_endian = file->big_endian;
	find_code(file, &sections);
	return sections;
}

struct elf_section *debug_section_after(const struct elf_file *file, const char *name,
					struct elf_section *previous)
{
	if (!previous)
		return elf_file_section(file, name);
	for (struct elf_section *next = previous + 1; next < file->sections + file->section_count;
	     next++)
		if (!strcmp(next->name, previous->name))
			return next;
	return NULL;
}

bool debug_string_is_zeroed(const struct debug_sections *sections, const char *text)
{
	struct cursor in = debug_cursor(
		sections, DEBUG_STR, (uintptr_t)text - (uintptr_t)sections->bytes[DEBUG_STR].data);

	return !cursor_u32(&in) && !in.overrun;
}

// A length of all ones announces the 64-bit format (7.4), whatever the size of addresses is.
struct cursor debug_contribution(struct cursor *in, uint8_t *offset_size)
{
	uint32_t length = cursor_u32(in);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_split(in, length == UINT32_MAX ? cursor_u64(in) : length);
}
