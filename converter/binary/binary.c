#include "binary/binary.h"

#include <stdatomic.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "base/text.h"
#include "binary/files.h"
#include "binary/segments.h"
#include "binary/symbols.h"

enum {
	ATTACHMENT_KINDS = 16, // more than the program defines
	// What a mapped file is taken to keep resident, at most.
	RESIDENT_ESTIMATE = 8 << 20,
};

struct attachment_slot {
	const struct binary_attachment *_Atomic kind;
	void *_Atomic attached;
	pthread_mutex_t mutex; // held while it is created
};

struct binary {
	struct binary_info info;
	struct binary_files files;
	struct load_segment *loads;
	size_t load_count;
	struct p2p_image image, image_without_symbols;
	_Atomic size_t attached_size;
	struct attachment_slot slots[ATTACHMENT_KINDS];
};

void binary_files_release(struct binary_files *files)
{
	for (size_t i = 0; i < ROLE_COUNT; i++)
		elf_file_free(TAKE(files->in_role[i]));
}

struct elf_file *binary_files_dwarf(const struct binary_files *files)
{
	for (size_t role = ROLE_CODE; role <= ROLE_DEBUG; role++)
		if (elf_file_section(files->in_role[role], ".debug_info"))
			return files->in_role[role];
	return NULL;
}

const struct binary_files *binary_files(const struct binary *bin)
{
	return &bin->files;
}

const char *binary_changed_file(const struct binary *bin)
{
	for (size_t i = 0; i < ROLE_COUNT; i++) {
		const struct elf_file *file = bin->files.in_role[i];
		if (file && mapped_file_changed(&file->mapping))
			return file->path;
	}
	return NULL;
}

const struct binary_info *binary_info(const struct binary *bin)
{
	return &bin->info;
}

// Each segment has its own distance between offset and address, so no single bias serves a file.
bool binary_locate(const struct binary *bin, struct file_off offset, struct elf_addr *ret)
{
	bool found = false;

	for (size_t i = 0; i < bin->load_count; i++) {
		const struct load_segment *load = &bin->loads[i];
		uint64_t delta = offset.value - load->offset.value; // wraps when below
		if (delta >= load->file_size || (found && !load->is_code))
			continue;
		ret->value = load->address.value + delta;
		found = true;
		if (load->is_code)
			break;
	}
	return found;
}

// A mapping starts on a page boundary, which may lie before its segment does. Then `delta` wraps,
// and its negative is how far before.
bool binary_locate_code(const struct binary *bin, struct file_off offset, uint64_t size,
			struct elf_addr *ret)
{
	for (size_t i = 0; i < bin->load_count; i++) {
		const struct load_segment *load = &bin->loads[i];
		uint64_t delta = offset.value - load->offset.value;
		if (load->is_code && load->file_size &&
		    (delta < load->file_size || -delta < size)) {
			ret->value = load->address.value + delta;
			return true;
		}
	}
	return false;
}

static const struct load_segment *load_at(const struct binary *bin, struct elf_addr address)
{
	for (size_t i = 0; i < bin->load_count; i++)
		if (address.value - bin->loads[i].address.value < bin->loads[i].memory_size)
			return &bin->loads[i];
	return NULL;
}

enum segment_kind binary_segment_kind(const struct binary *bin, struct elf_addr address)
{
	const struct load_segment *load = load_at(bin, address);

	if (!load)
		return SEGMENT_NONE;
	return load->is_code ? SEGMENT_CODE : SEGMENT_DATA;
}

struct span binary_bytes_from(const struct binary *bin, struct elf_addr address)
{
	const struct load_segment *load = load_at(bin, address);
	if (!load)
		return (struct span){ 0 };

	struct cursor in = cursor_at(load->bytes, address.value - load->address.value, false);
	return cursor_span(&in, in.left);
}

static bool find_segment(const struct binary *bin, uint32_t type, struct binary_section *ret)
{
	const struct elf_file *file = bin->files.in_role[ROLE_CODE];
	const struct elf_segment *segment = elf_file_segment(file, type);

	if (!segment || file->is_debug_only)
		return false;
	*ret = (struct binary_section){ elf_segment_bytes(file, segment), segment->address };
	return ret->bytes.size;
}

// The header gives only the start of .eh_frame; a terminator marks its end.
static bool find_eh_frame(const struct binary *bin, struct binary_section *ret)
{
	enum {
		HEADER_VERSION = 1,
		PC_RELATIVE_INT32 = 0x1b, // what every linker writes
		POINTER_OFFSET = 4,
	};
	struct binary_section header;

	if (!find_segment(bin, PT_GNU_EH_FRAME, &header))
		return false;

	struct cursor in = cursor_over(header.bytes, bin->info.big_endian);
	uint8_t version = cursor_u8(&in), encoding = cursor_u8(&in);
	cursor_skip(&in, 2);
	uint64_t distance = (uint64_t)cursor_signed(&in, 4);
	if (in.overrun || version != HEADER_VERSION || encoding != PC_RELATIVE_INT32)
		return false;
	ret->address.value = header.address.value + POINTER_OFFSET + distance;
	ret->bytes = binary_bytes_from(bin, ret->address);
	return ret->bytes.size;
}

static bool find_section(struct elf_file *file, const char *name, struct binary_section *ret)
{
	struct elf_section *section = elf_file_section(file, name);

	if (!section)
		return false;
	*ret = (struct binary_section){ elf_section_bytes(file, section), section->address };
	return ret->bytes.size;
}

bool binary_section(struct binary *bin, const char *name, struct binary_section *ret)
{
	if (find_section(bin->files.in_role[ROLE_CODE], name, ret))
		return true;
	if (text_starts_with(name, ".debug_"))
		return find_section(bin->files.in_role[ROLE_DEBUG], name, ret);
	if (!strcmp(name, ".eh_frame_hdr"))
		return find_segment(bin, PT_GNU_EH_FRAME, ret);
	return !strcmp(name, ".eh_frame") && find_eh_frame(bin, ret);
}

// From here on, the callbacks of struct p2p_image. Their plain integers are ELF addresses.
static bool give_span(struct binary_section section, struct p2p_span *ret)
{
	*ret = (struct p2p_span){ section.bytes.data, section.address.value, section.bytes.size };
	return true;
}

static bool image_bytes_at(const struct p2p_image *image, uint64_t address, struct p2p_span *ret)
{
	const struct load_segment *load = load_at(image->host, (struct elf_addr){ address });

	return load && address - load->address.value < load->bytes.size &&
	       give_span((struct binary_section){ load->bytes, load->address }, ret);
}

static bool image_segment(const struct p2p_image *image, uint32_t type, struct p2p_span *ret)
{
	struct binary_section segment;

	return find_segment(image->host, type, &segment) && give_span(segment, ret);
}

static bool image_section(const struct p2p_image *image, const char *name, struct p2p_span *ret)
{
	struct binary_section section;

	return binary_section(image->host, name, &section) && give_span(section, ret);
}

static bool image_function_at(const struct p2p_image *image, uint64_t address,
			      struct p2p_symbol *ret)
{
	struct binary *bin = image->host;
	if (image != &bin->image)
		return false;

	const struct symbol *symbol = binary_function_at(bin, (struct elf_addr){ address });
	if (!symbol)
		return false;
	*ret = (struct p2p_symbol){
		.name = symbol->name,
		.address = symbol->address.value,
		.size = symbol->has_size ? symbol->size : 0,
		.mode = symbol->mode,
		.type = symbol->type,
		.other = symbol->other,
	};
	return true;
}

const struct p2p_image *binary_image(const struct binary *bin)
{
	return &bin->image;
}

const struct p2p_image *binary_image_without_symbols(const struct binary *bin)
{
	return &bin->image_without_symbols;
}

bool binary_dynamic_entry(const struct binary *bin, uint64_t tag, uint64_t *value)
{
	struct binary_section dynamic;

	if (!find_segment(bin, PT_DYNAMIC, &dynamic))
		return false;
	for (struct cursor in = cursor_over(dynamic.bytes, bin->info.big_endian);;) {
		uint64_t found = cursor_unsigned(&in, bin->info.word_size);
		*value = cursor_unsigned(&in, bin->info.word_size);
		if (found == DT_NULL || found == tag)
			return found == tag;
	}
}

// Some libraries can be run too, libc among them; they have a name to be loaded by.
static bool is_program(const struct binary *bin, const struct elf_file *file)
{
	uint64_t value;

	if (file->type == ET_EXEC ||
	    (binary_dynamic_entry(bin, DT_FLAGS_1, &value) && (value & DF_1_PIE)))
		return true;
	return elf_file_segment(file, PT_INTERP) && !binary_dynamic_entry(bin, DT_SONAME, &value);
}

struct binary *binary_new(struct binary_files *files, const struct plugin_set *plugins)
{
	const struct elf_file *file = files->in_role[ROLE_CODE];
	AUTO(free) struct binary *bin = memory_new(1, sizeof(*bin));

	if (bin)
		bin->loads = load_segments_read(file, &bin->load_count);
	if (!bin || !bin->loads)
		return NULL;
	bin->files = *files;
	*files = (struct binary_files){ 0 };
	bin->info = (struct binary_info){
		.path = file->path,
		.build_id = file->build_id,
		.arch = plugins ? plugin_set_for_elf(plugins, file->machine, file->word_size,
						     file->flags)
				: NULL,
		.elf_machine = file->machine,
		.word_size = file->word_size,
		.entry = file->entry,
		.big_endian = file->big_endian,
	};
	bin->info.is_program = is_program(bin, file);
	bin->image = bin->image_without_symbols = (struct p2p_image){
		.size = sizeof(struct p2p_image),
		.flags = (file->big_endian ? P2P_IMAGE_BIG_ENDIAN : 0U) |
			 (bin->files.is_vdso ? P2P_IMAGE_VDSO : 0U),
		.elf_flags = file->flags,
		.host = bin,
		.bytes_at = image_bytes_at,
		.segment = image_segment,
		.section = image_section,
		.function_at = image_function_at,
	};
	for (size_t i = 0; i < ATTACHMENT_KINDS; i++)
		pthread_mutex_init(&bin->slots[i].mutex, NULL);
	return TAKE(bin);
}

void binary_free(struct binary *bin)
{
	if (!bin)
		return;
	for (struct attachment_slot *slot = bin->slots; slot < bin->slots + ATTACHMENT_KINDS;
	     slot++) {
		const struct binary_attachment *kind = slot->kind;
		if (slot->attached)
			kind->destroy(slot->attached);
		pthread_mutex_destroy(&slot->mutex);
	}
	binary_files_release(&bin->files);
	free(bin->loads);
	free(bin);
}

size_t binary_memory(const struct binary *bin)
{
	size_t size = sizeof(*bin) + bin->attached_size;

	for (size_t i = 0; i < ROLE_COUNT; i++) {
		const struct elf_file *file = bin->files.in_role[i];
		if (file)
			size += file->inflated_size + MIN(file->bytes.size, RESIDENT_ESTIMATE);
	}
	return size;
}

void binary_add_memory(struct binary *bin, size_t size)
{
	bin->attached_size += size;
}

// A slot goes to the first kind that asks, and is never given up. So finding one takes no lock, and
// each has its own mutex, which lets one attachment ask for another while it is created.
static struct attachment_slot *claim_slot(struct binary *bin, const struct binary_attachment *kind)
{
	for (size_t i = 0; i < ATTACHMENT_KINDS; i++) {
		const struct binary_attachment *owner = bin->slots[i].kind;
		if (!owner && atomic_compare_exchange_strong(&bin->slots[i].kind, &owner, kind))
			owner = kind;
		if (owner == kind)
			return &bin->slots[i];
	}
	memory_note_failure();
	return NULL;
}

void *binary_attach(struct binary *bin, const struct binary_attachment *kind)
{
	struct attachment_slot *slot = claim_slot(bin, kind);
	void *attached = slot ? slot->attached : NULL;
	if (attached || !slot)
		return attached;

	LOCK_SCOPE(&slot->mutex);
	if (slot->attached)
		return slot->attached;

	// What was made during a shortage may have gaps, which later recordings must not get.
	struct shortage_mark mark = shortage_mark();
	attached = kind->create(bin);
	if (attached && shortage_since(mark))
		kind->destroy(TAKE(attached));
	slot->attached = attached;
	return attached;
}
