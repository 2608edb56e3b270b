// Finds Go's table in a binary, and the runtime's `moduledata`, which says where the text and the
// inline trees are. A stripped binary has a symbol for neither.
//
// moduledata is declared in Go's runtime/symtab.go. In words, with three for each slice:
//
//      0  pcHeader     the table's address, by which the module is found
//      1  funcnametab  the address of the table's names, which confirms it
//     20  minpc        the first function's address, which confirms it again
//     22  text
//     38  gofunc       the function data; at 40 from Go 1.20, and at 43 in Go 1.27
//     39  textsectmap  a slice of struct text_section; it moves with gofunc
#include "binary/go_module.h"

#include "base/memory.h"
#include "binary/elf_notes.h"
#include "binary/files.h"

// Positions in moduledata, in words.
enum {
	MODULE_NAMES = 1,
	MODULE_LOWEST_PC = 20,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_FUNCTION_DATA_SLACK = 8, // how far later releases may push it
};

enum {
	MAX_CANDIDATES = 32, // for the table and the module together
	MAX_SEGMENTS = 32,
	MAX_NOTES = 16,
	MAX_TEXT_SECTIONS = 256, // with more, the map is ignored and the text taken as one section
};

struct go_image {
	struct binary *bin;
	const struct elf_file *file;
	size_t segment_count;
	unsigned word_size;
	bool big_endian;
	struct span relocations; // with addends: some linkers then leave zeros in the data itself
	struct binary_section table;
	bool table_has_own_section;
	struct elf_addr module; // the address being tried
	size_t tries;
};

static struct cursor bytes_from(const struct go_image *image, struct elf_addr address)
{
	return cursor_over(binary_bytes_from(image->bin, address), image->big_endian);
}

static uint64_t load_word(const struct go_image *image, const uint8_t *at)
{
	return image->word_size == 8 ? load_u64(at, image->big_endian)
				     : load_u32(at, image->big_endian);
}

// A word of the array at `base` as the loader would leave it, or 0.
static uint64_t word_at(const struct go_image *image, struct elf_addr base, size_t index)
{
	const struct elf_addr address = { base.value + index * image->word_size };
	struct cursor in = bytes_from(image, address);
	uint64_t value = cursor_unsigned(&in, image->word_size);
	size_t size = image->word_size;

	for (size_t at = 0; !value && at + 3 * size <= image->relocations.size; at += 3 * size)
		if (load_word(image, image->relocations.data + at) == address.value)
			return load_word(image, image->relocations.data + at + 2 * size);
	return value;
}

static uint64_t module_word(const struct go_image *image, size_t position)
{
	return word_at(image, image->module, position);
}

static struct elf_addr module_pointer(const struct go_image *image, size_t position)
{
	return (struct elf_addr){ module_word(image, position) };
}

static uint64_t address_in_table(const struct go_image *image, struct span part)
{
	return image->table.address.value + (size_t)(part.data - image->table.bytes.data);
}

static bool is_module(struct go_image *image, const struct go_table *table, struct elf_addr address)
{
	image->module = address;
	return image->tries++ < MAX_CANDIDATES &&
	       module_word(image, MODULE_NAMES) == address_in_table(image, table->names) &&
	       module_word(image, MODULE_LOWEST_PC) ==
		       module_word(image, MODULE_TEXT) + go_table_first_offset(table);
}

// The module begins with the table's address: in the data, or in a relocation.
static bool find_module(struct go_image *image, const struct go_table *table)
{
	uint64_t wanted = image->table.address.value;
	size_t size = image->word_size;

	for (size_t i = 0; i < image->segment_count; i++) {
		const struct elf_segment *segment = &image->file->segments[i];
		if (segment->type != PT_LOAD || !(segment->flags & PF_W))
			continue;

		struct span data = elf_segment_bytes(image->file, segment);
		for (size_t at = -segment->address.value % size; at + size <= data.size; at += size)
			if (load_word(image, data.data + at) == wanted &&
			    is_module(image, table,
				      (struct elf_addr){ segment->address.value + at }))
				return true;
	}
	for (size_t at = 0; at + 3 * size <= image->relocations.size; at += 3 * size)
		if (load_word(image, image->relocations.data + at + 2 * size) == wanted &&
		    is_module(image, table,
			      (struct elf_addr){ load_word(image, image->relocations.data + at) }))
			return true;
	return false;
}

// An external linker may merge the table into another section, and some strip tools garble or drop
// the names of sections. A program may embed another, so only a table that has a module counts.
static bool search_segment(struct go_image *image, const struct elf_segment *segment,
			   struct go_table *ret)
{
	struct span bytes = elf_segment_bytes(image->file, segment);

	for (size_t at = -segment->address.value % 4; at + 4 <= bytes.size; at += 4) {
		if (bytes.data[at + 1] != 0xff ||
		    bytes.data[at + 2] != 0xff) // amid the magic number
			continue;

		image->table = (struct binary_section){ { bytes.data + at, bytes.size - at },
							{ segment->address.value + at } };
		if (go_table_parse(image->table.bytes, image->big_endian, ret) &&
		    image->tries++ < MAX_CANDIDATES && find_module(image, ret))
			return true;
	}
	return false;
}

static bool find_table(struct go_image *image, struct go_table *ret, bool *has_module)
{
	image->table_has_own_section =
		binary_section(image->bin, ".gopclntab", &image->table) ||
		binary_section(image->bin, ".data.rel.ro.gopclntab", &image->table);
	if (image->table_has_own_section) {
		if (!go_table_parse(image->table.bytes, image->big_endian, ret))
			return false;
		*has_module = find_module(image, ret);
		return true;
	}
	for (size_t i = image->segment_count; i && !*has_module;
	     i--) // code, which is long, comes first
		*has_module = image->file->segments[i - 1].type == PT_LOAD &&
			      search_segment(image, &image->file->segments[i - 1], ret);
	return *has_module;
}

// The module's layout is not versioned, but from Go 1.26 the function data follows the table and is
// easy to tell by its two bounds.
static size_t function_data_position(const struct go_image *image, const struct go_table *table)
{
	size_t usual =
		table->has_start_lines ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18;
	uint64_t lowest = address_in_table(image, table->functions);
	uint64_t highest = lowest + table->functions.size;

	for (size_t i = usual; i < usual + MODULE_FUNCTION_DATA_SLACK; i++) {
		uint64_t start = module_word(image, i), end = module_word(image, i + 1);
		if (lowest < start && start < end && end <= highest)
			return i;
	}
	return usual;
}

// Keeps the one section that there is, unless the slice at `position` has several and begins with
// it.
static void read_text_sections(const struct go_image *image, size_t position,
			       struct go_module *module)
{
	const struct elf_addr map = module_pointer(image, position);
	const uint64_t count = module_word(image, position + 1);

	if (count < 2 || count > MAX_TEXT_SECTIONS ||
	    word_at(image, map, 2) != module->sections[0].address.value)
		return;
	for (size_t i = 0; i < count; i++)
		module->sections[i] = (struct text_section){
			.offset = word_at(image, map, 3 * i),
			.end_offset = word_at(image, map, 3 * i + 1),
			.address = { word_at(image, map, 3 * i + 2) },
		};
	module->section_count = (size_t)count;
}

static bool locate(struct binary *bin, struct go_module *module)
{
	const struct elf_file *file = binary_files(bin)->in_role[ROLE_CODE];
	struct go_image image = { .bin = bin,
				  .file = file,
				  .segment_count = MIN(file->segment_count, MAX_SEGMENTS),
				  .word_size = file->word_size,
				  .big_endian = file->big_endian };
	struct elf_addr relocations;
	uint64_t size;
	bool has_module = false;

	if (binary_dynamic_entry(bin, DT_RELA, &relocations.value) &&
	    binary_dynamic_entry(bin, DT_RELASZ, &size)) {
		struct cursor in = bytes_from(&image, relocations);
		image.relocations = cursor_span(&in, size);
	}
	if (!find_table(&image, &module->table, &has_module)) {
		module->is_unsupported =
			!image.table_has_own_section ||
			go_table_is_of_other_release(image.table.bytes, image.big_endian);
		return false;
	}

	struct elf_addr text =
		has_module ? module_pointer(&image, MODULE_TEXT) : module->table.text_start;
	module->sections[0] = (struct text_section){ 0, UINT32_MAX, text };
	module->section_count = 1;
	if (has_module) {
		size_t position = function_data_position(&image, &module->table);
		struct cursor in = bytes_from(&image, module_pointer(&image, position));

		module->table.function_data = cursor_span(&in, in.left);
		read_text_sections(&image, position + 1, module);
		read_text_sections(&image, position + 2, module); // from Go 1.26
	}
	return text.value != 0;
}

bool binary_has_go(const struct binary *bin)
{
	struct elf_file *file = binary_files(bin)->in_role[ROLE_CODE];
	struct elf_note note;

	if (elf_file_section(file, ".gopclntab") || elf_file_section(file, ".go.buildinfo"))
		return true;
	// Without section headers, the linker's note remains.
	for (size_t i = 0; i < MIN(file->segment_count, MAX_SEGMENTS); i++) {
		if (file->segments[i].type != PT_NOTE)
			continue;

		struct cursor in =
			cursor_over(elf_segment_bytes(file, &file->segments[i]), file->big_endian);
		for (unsigned seen = 0; seen < MAX_NOTES && elf_note_next(&in, &note); seen++) {
			if (elf_note_is_from(&note, "Go"))
				return true;
		}
	}
	return false;
}

static void *module_new(struct binary *bin)
{
	const bool is_go =
		!binary_files(bin)->in_role[ROLE_CODE]->is_debug_only && binary_has_go(bin);
	const size_t room = is_go ? MAX_TEXT_SECTIONS * sizeof(struct text_section) : 0;
	struct go_module *module = memory_new(1, sizeof(*module) + room);

	if (module && is_go) {
		module->is_go = true;
		module->is_usable = locate(bin, module);
	}
	return module;
}

const struct go_module *binary_go_module(struct binary *bin)
{
	static const struct binary_attachment kind = { module_new, free };
	const struct go_module *module = binary_attach(bin, &kind);

	return module && module->is_go ? module : NULL;
}

struct span go_module_function_name(const struct go_module *module, struct elf_addr address)
{
	for (size_t i = 0, index; module->is_usable && i < module->section_count; i++) {
		const struct text_section *section = &module->sections[i];
		const uint64_t into = address.value - section->address.value;

		if (into < section->end_offset - section->offset &&
		    go_table_find(&module->table, section->offset + into, &index))
			return go_table_function_name(&module->table, index);
	}
	return (struct span){ 0 };
}
