#include "binary/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <gelf.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/elf_notes.h"
#include "binary/inflate.h"
#include "binary/large_section.h"
#include "binary/unsupported.h"

DEFINE_AUTO(elf_end, Elf)

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static struct span part_of(struct span bytes, uint64_t offset, uint64_t size)
{
	struct cursor in = cursor_at(bytes, offset, false);

	return cursor_span(&in, size);
}

// libelf keeps its error numbers private, but its allocator leaves a trace.
static int libelf_failure(void)
{
	if (errno != ENOMEM)
		return FILE_DAMAGED_ELF;
	memory_note_failure();
	return ENOMEM;
}

static int read_segments(struct elf_file *file, Elf *elf)
{
	size_t count;

	if (elf_getphdrnum(elf, &count))
		return libelf_failure();
	if (count > MAX_ELF_SEGMENTS) {
		file->damage = unsupported_fault(UNSUPPORTED_SEGMENT_COUNT);
		count = MAX_ELF_SEGMENTS;
	}
	file->segments = memory_new(count, sizeof(*file->segments));
	if (!file->segments)
		return ENOMEM;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;
		if (!gelf_getphdr(elf, (int)i, &header))
			return libelf_failure();
		file->segments[file->segment_count++] = (struct elf_segment){
			.type = header.p_type,
			.flags = header.p_flags,
			.offset = { header.p_offset },
			.address = { header.p_vaddr },
			.file_size = header.p_filesz,
			.memory_size = header.p_memsz,
			.alignment = header.p_align,
		};
	}
	return 0;
}

// Tools that garble the names of sections point amid other names, never amid zeros.
static bool is_blank_name(struct span names, uint32_t offset)
{
	return offset && span_holds(names, offset, 2) && !names.data[offset] &&
	       !names.data[offset + 1];
}

static int read_sections(struct elf_file *file, Elf *elf)
{
	size_t count, names_index;
	GElf_Shdr header;

	if (elf_getshdrnum(elf, &count) || !count || elf_getshdrstrndx(elf, &names_index) ||
	    !gelf_getshdr(elf_getscn(elf, names_index), &header))
		return libelf_failure();

	// Sections need not have names.
	struct span names = elf_checked_strings(
		file, part_of(file->bytes, header.sh_offset, names_index ? header.sh_size : 0));
	if (count > MAX_ELF_SECTIONS) {
		file->damage = unsupported_fault(UNSUPPORTED_SECTION_COUNT);
		count = MAX_ELF_SECTIONS;
	}
	file->sections = memory_new(count, sizeof(*file->sections));
	if (!file->sections)
		return ENOMEM;
	for (size_t i = 0; i < count; i++) {
		if (!gelf_getshdr(elf_getscn(elf, i), &header))
			return libelf_failure();

		bool has_name = header.sh_name < names.size;
		bool is_stored = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL;
		struct elf_section *section = &file->sections[file->section_count++];
		*section = (struct elf_section){
			.name = has_name ? (const char *)names.data + header.sh_name : "",
			.type = header.sh_type,
			.link = header.sh_link,
			.info = header.sh_info,
			.flags = header.sh_flags,
			.size = header.sh_size,
			.alignment = header.sh_addralign,
			.address = { header.sh_addr },
			.stored = part_of(file->bytes, header.sh_offset,
					  is_stored ? header.sh_size : 0),
			.mutex = PTHREAD_MUTEX_INITIALIZER,
		};
		if (names_index != SHN_UNDEF && (!has_name || is_blank_name(names, header.sh_name)))
			file->damage = "the names of its sections are unreadable";
		if (is_stored && section->stored.size != header.sh_size)
			file->damage = "a section lies outside the file";
	}
	return 0;
}

static void read_build_id(struct elf_file *file, struct span notes)
{
	if (!file->build_id.size)
		file->build_id = elf_notes_build_id(notes, file->big_endian);
}

// The standard section and dwz's older one say the same:
//
//     .debug_sup         | u16 version | u8 is supplementary | name | uleb128 size | ID |
//     .gnu_debugaltlink  | name | ID, to the end |
struct supplement_link elf_file_supplement_link(struct elf_file *file)
{
	struct cursor in = cursor_over(elf_file_bytes(file, ".debug_sup"), file->big_endian);
	struct supplement_link link = { 0 };
	bool is_standard = in.left;

	if (is_standard) {
		cursor_u16(&in); // version
		link.is_self = cursor_u8(&in);
	} else {
		in = cursor_over(elf_file_bytes(file, ".gnu_debugaltlink"), file->big_endian);
	}
	link.name = cursor_string(&in);
	link.id = build_id_from(cursor_span(&in, is_standard ? cursor_uleb128(&in) : in.left));
	return link;
}

// Sections come first: a debug file's segments may point anywhere.
static void find_build_id(struct elf_file *file)
{
	for (size_t i = 0; i < file->section_count; i++)
		if (file->sections[i].type == SHT_NOTE)
			read_build_id(file, file->sections[i].stored);
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].type == PT_NOTE)
			read_build_id(file, elf_segment_bytes(file, &file->segments[i]));

	struct supplement_link link = elf_file_supplement_link(file);
	if (link.is_self && !file->build_id.size)
		file->build_id = link.id;
}

// Splitting off a debug file leaves the sections of code in it, but as SHT_NOBITS.
static bool lacks_its_code(const struct elf_file *file)
{
	bool has_placeholder = false;

	for (size_t i = 0; i < file->section_count; i++) {
		const struct elf_section *section = &file->sections[i];
		if (!(section->flags & SHF_EXECINSTR))
			continue;
		if (section->type != SHT_NOBITS)
			return false;
		has_placeholder = true;
	}
	return has_placeholder;
}

static int read_headers(struct elf_file *file)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	GElf_Ehdr header;

	if (file->bytes.size < SELFMAG || memcmp(file->bytes.data, ELFMAG, SELFMAG) != 0)
		return FILE_NOT_ELF;
	pthread_once(&once, start_libelf);
	errno = 0;
	AUTO(elf_end) Elf *elf = elf_memory((char *)file->bytes.data, file->bytes.size);
	if (!elf || !gelf_getehdr(elf, &header))
		return libelf_failure();

	file->type = header.e_type;
	file->machine = header.e_machine;
	file->flags = header.e_flags;
	file->entry.value = header.e_entry;
	file->word_size = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	file->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	int result = read_segments(file, elf);
	if (result)
		return result;

	// Code and unwind tables can be had without sections.
	result = header.e_shoff ? read_sections(file, elf) : 0;
	if (result == ENOMEM)
		return result;
	if (result)
		file->damage = "its section headers are cut off or unreadable";
	file->debug_link.name = dwelf_elf_gnu_debuglink(elf, &file->debug_link.checksum);
	if (errno == ENOMEM)
		return libelf_failure();
	find_build_id(file);
	file->is_debug_only = lacks_its_code(file);
	return 0;
}

static struct elf_file *elf_file_new(const char *path)
{
	AUTO(free) struct elf_file *file = memory_new(1, sizeof(*file));

	if (file)
		file->path = memory_strdup(path);
	return file && file->path ? TAKE(file) : NULL;
}

int elf_file_within(const char *path, struct mapped_file *mapping, struct span bytes,
		    struct elf_file **ret)
{
	AUTO(elf_file_free) struct elf_file *file = elf_file_new(path);
	if (!file)
		return ENOMEM;

	file->mapping = *mapping;
	*mapping = (struct mapped_file){ 0 };
	file->bytes = bytes;
	int result = read_headers(file);
	if (!result)
		*ret = TAKE(file);
	return result;
}

int elf_file_open(const char *path, struct elf_file **ret)
{
	SCOPED(mapped_file_close) struct mapped_file mapping = { 0 };
	const int result = mapped_file_open(path, &mapping);

	return result ?: elf_file_within(path, &mapping, mapping.bytes, ret);
}

int elf_file_adopt(const char *path, void *bytes, size_t size, struct elf_file **ret)
{
	AUTO(elf_file_free) struct elf_file *file = elf_file_new(path);
	if (!file) {
		free(bytes);
		return ENOMEM;
	}

	file->owned_bytes = bytes;
	file->bytes = (struct span){ bytes, size };
	int result = read_headers(file);
	if (!result)
		*ret = TAKE(file);
	return result;
}

const char *elf_file_problem(int result)
{
	switch (result) {
	case ENOENT:
	case ENOTDIR:
		return "not found";
	case FILE_NOT_ELF:
		return "not an ELF file";
	case FILE_DAMAGED_ELF:
		return "its ELF headers are damaged";
	case FILE_CORRUPT_PACKING:
		return "its compressed data is corrupt";
	case FILE_PACKED_IN_ZIP:
		return "is compressed in its archive: unzip it into a --debug-dir";
	case FILE_INFLATES_TOO_FAR:
		return "it would inflate past the limit of 256 MiB";
	default:
		return file_problem(result);
	}
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < file->section_count; i++) {
		if (file->sections[i].spill)
			mapped_file_close(file->sections[i].spill);
		else
			inflated_free(file->sections[i].inflated);
		free(file->sections[i].spill);
	}
	free(file->sections);
	free(file->segments);
	free(file->owned_bytes);
	free(file->path);
	mapped_file_close(&file->mapping);
	free(file);
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].type == type)
			return &file->segments[i];
	return NULL;
}

struct span elf_segment_bytes(const struct elf_file *file, const struct elf_segment *segment)
{
	return part_of(file->bytes, segment->offset.value, segment->file_size);
}

static bool has_gnu_compression(const struct elf_section *section)
{
	return text_starts_with(section->name, ".zdebug_");
}

// Plugins ask for sections at every address, and most names differ in their first letter.
static bool is_called(const struct elf_section *section, const char *name)
{
	const char *own = section->name;

	if (own[0] != name[0] || !own[0])
		return false;
	if (own[1] == name[1] && !strcmp(own, name))
		return true;
	return own[1] == 'z' && has_gnu_compression(section) && !strcmp(own + 2, name + 1);
}

struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; file && i < file->section_count; i++) {
		if (file->sections[i].stored.size && is_called(&file->sections[i], name))
			return &file->sections[i];
	}
	return NULL;
}

struct elf_section *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; file && i < file->section_count; i++)
		if (file->sections[i].type == type && file->sections[i].stored.size)
			return &file->sections[i];
	return NULL;
}

static const char *inflate_rest(struct elf_file *file, struct elf_section *section,
				struct cursor in, uint32_t format, uint64_t size)
{
	const struct span packed = cursor_span(&in, in.left);
	struct mapped_file *spill = large_section_inflate(file, format, packed, size);
	if (!spill)
		return inflate_section(format, packed, size, &section->inflated);

	section->inflated = spill->bytes;
	section->spill = spill;
	file->has_spills = true;
	return NULL;
}

// The two ways to compress a section:
//
//     .zdebug_*       | "ZLIB" | u64 size, always big-endian | zlib stream |
//     SHF_COMPRESSED  | u32 format | padding to a word | size | alignment | stream |
static const char *inflate_stored(struct elf_file *file, struct elf_section *section)
{
	if (!(section->flags & SHF_COMPRESSED)) {
		struct cursor in = cursor_at(section->stored, strlen("ZLIB"), true);
		uint64_t size = cursor_u64(&in);
		return inflate_rest(file, section, in, PACKED_ZLIB, size);
	}

	struct cursor in = cursor_over(section->stored, file->big_endian);
	uint32_t format = cursor_u32(&in);
	cursor_skip(&in, file->word_size - sizeof(format));
	uint64_t size = cursor_unsigned(&in, file->word_size);
	cursor_skip(&in, file->word_size); // alignment
	return inflate_rest(file, section, in, format, size);
}

struct span elf_section_bytes(struct elf_file *file, struct elf_section *section)
{
	if (!section)
		return (struct span){ 0 };
	if (!(section->flags & SHF_COMPRESSED) && !has_gnu_compression(section))
		return section->stored;

	LOCK_SCOPE(&section->mutex);
	if (!section->is_settled) {
		const char *damage = inflate_stored(file, section);
		if (damage)
			file->damage = damage;
		// Damage is final, but a lack of memory is not: the next caller tries again.
		section->is_settled = damage || section->inflated.size;
		file->inflated_size += section->inflated.size;
		elf_file_evict(file, section->stored);
	}
	return section->inflated;
}

struct span elf_file_bytes(struct elf_file *file, const char *section_name)
{
	return elf_section_bytes(file, elf_file_section(file, section_name));
}

static bool evict_if_within(const struct mapped_file *mapping, struct span part)
{
	const bool is_within =
		mapping &&
		span_holds(mapping->bytes, (uintptr_t)part.data - (uintptr_t)mapping->bytes.data,
			   part.size);

	if (is_within)
		mapped_file_evict(mapping, part);
	return is_within;
}

void elf_file_evict(const struct elf_file *file, struct span part)
{
	if (evict_if_within(&file->mapping, part) || !file->has_spills)
		return;
	for (size_t i = 0; i < file->section_count; i++)
		evict_if_within(file->sections[i].spill, part);
}

struct span elf_checked_strings(struct elf_file *file, struct span table)
{
	if (table.size && table.data[table.size - 1]) {
		file->damage = "a table of names is unreadable";
		return (struct span){ 0 };
	}
	return table;
}
