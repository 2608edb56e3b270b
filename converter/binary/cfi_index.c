#include "binary/cfi_index.h"

#include <dwarf.h>

#include "base/bisect.h"
#include "base/memory.h"
#include "binary/files.h"

enum {
	TABLE_ENTRY_SIZE = 8,
	HEADER_VERSION = 1,
	MAX_FINAL_ZEROS = 32, // a terminator, and padding
};

struct cfi_index_entry {
	struct elf_addr start;
	uint64_t offset; // of the entry, in its section
};

// .eh_frame_hdr, as the Linux Standard Base defines it:
//
//     u8       version
//     u8       encoding of the pointer
//     u8       encoding of the count
//     u8       encoding of the table
//     encoded  pointer to .eh_frame
//     encoded  count
//     table    count x | function's start | FDE's address |, sorted by start
//
// Only the usual table is taken: signed 32-bit distances from the start of the header.
static struct span read_header_table(const struct cfi_section *header)
{
	struct cursor in = cursor_over(header->bytes, header->big_endian);
	uint8_t version = cursor_u8(&in), pointer_encoding = cursor_u8(&in);
	uint8_t count_encoding = cursor_u8(&in), table_encoding = cursor_u8(&in);

	if (version != HEADER_VERSION || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct span){ 0 };
	cfi_read_pointer(header, &in, pointer_encoding);
	return cursor_array(&in, cfi_read_pointer(header, &in, count_encoding), TABLE_ENTRY_SIZE);
}

static int compare_entries(const void *left, const void *right)
{
	const struct cfi_index_entry *a = left, *b = right;

	RETURN_IF_ORDERED(COMPARE(a->start.value, b->start.value));
	return COMPARE(a->offset, b->offset);
}

static struct elf_addr table_address(const struct cfi_index *index, size_t offset)
{
	int32_t distance = (int32_t)load_u32(index->table.data + offset, index->header.big_endian);

	return (struct elf_addr){ index->header.address.value + (uint64_t)distance };
}

static struct cfi_index_entry entry_at(const struct cfi_index *index, size_t i)
{
	if (!index->table.size)
		return index->entries.items[i];
	return (struct cfi_index_entry){
		.start = table_address(index, i * TABLE_ENTRY_SIZE),
		.offset = table_address(index, i * TABLE_ENTRY_SIZE + 4).value -
			  index->section.address.value,
	};
}

static bool read_listed(const struct cfi_index *index, size_t i, struct fde *ret)
{
	uint64_t offset = entry_at(index, i).offset;
	const enum cfi_entry_kind kind = cfi_read_entry(&index->section, &offset, ret);

	if (kind != CFI_FDE)
		cfi_note_fault(&index->section, kind);
	return kind == CFI_FDE;
}

// Zeros read as a terminator, or as padding.
static bool is_zeroed_from(const struct cfi_section *section, uint64_t offset)
{
	struct cursor in = cursor_at(section->bytes, offset, false);

	return in.left > MAX_FINAL_ZEROS && !in.at[0] && !memcmp(in.at, in.at + 1, MAX_FINAL_ZEROS);
}

bool cfi_index_build(struct cfi_index *index, bool (*is_code)(void *, struct elf_addr address),
		     void *context)
{
	struct fde fde;

	// The table only saves time. If its end is overwritten, a search would miss without a sign.
	index->table = read_header_table(&index->header);
	if (index->table.size && read_listed(index, index->table.size / TABLE_ENTRY_SIZE - 1, &fde))
		return true;
	index->table = (struct span){ 0 };

	for (uint64_t next = 0;;) {
		uint64_t offset = next;
		enum cfi_entry_kind kind = cfi_read_entry(&index->section, &next, &fde);

		if (kind == CFI_UNREADABLE || kind == CFI_UNSUPPORTED ||
		    is_zeroed_from(&index->section, offset))
			cfi_note_fault(&index->section, kind);
		if (kind == CFI_END)
			break;
		if (kind == CFI_FDE && fde.start.value && fde.size && is_code(context, fde.start) &&
		    !ARRAY_PUSH(&index->entries, (struct cfi_index_entry){ fde.start, offset }))
			return false;
	}
	array_sort(index->entries.items, index->entries.count, sizeof(struct cfi_index_entry),
		   compare_entries);
	return true;
}

void cfi_index_release(struct cfi_index *index)
{
	free(index->entries.items);
}

static size_t entry_count(const struct cfi_index *index)
{
	return index->table.size ? index->table.size / TABLE_ENTRY_SIZE : index->entries.count;
}

static size_t count_up_to(const struct cfi_index *index, struct elf_addr address)
{
	return BISECT(i, entry_count(index), entry_at(index, i).start.value <= address.value);
}

bool cfi_index_find(const struct cfi_index *index, struct elf_addr address, struct fde *ret)
{
	const size_t below = count_up_to(index, address);

	return below && read_listed(index, below - 1, ret) &&
	       address.value - ret->start.value < ret->size;
}

static struct cfi_section section_of(struct binary *bin, const char *name, bool is_eh_frame)
{
	const struct binary_info *info = binary_info(bin);
	struct elf_file *const *files = binary_files(bin)->in_role;
	bool is_detached = !is_eh_frame && !elf_file_section(files[ROLE_CODE], name);
	struct binary_section found;

	if (!binary_section(bin, name, &found))
		return (struct cfi_section){ .is_eh_frame = is_eh_frame,
					     .word_size = (uint8_t)info->word_size };
	return (struct cfi_section){ found.bytes,
				     found.address,
				     is_eh_frame,
				     info->big_endian,
				     (uint8_t)info->word_size,
				     &files[is_detached ? ROLE_DEBUG : ROLE_CODE]->damage };
}

static bool binary_has_code_at(void *bin, struct elf_addr address)
{
	return binary_segment_kind(bin, address) == SEGMENT_CODE;
}

static void index_free(void *index)
{
	cfi_index_release(index);
	free(index);
}

static void *index_new(struct binary *bin, struct cfi_index model)
{
	struct cfi_index *index = memory_new(1, sizeof(*index));
	if (!index)
		return NULL;

	*index = model;
	if (cfi_index_build(index, binary_has_code_at, bin))
		return index;
	index_free(index);
	return NULL;
}

static void *index_eh_frame(struct binary *bin)
{
	return index_new(bin,
			 (struct cfi_index){ .section = section_of(bin, ".eh_frame", true),
					     .header = section_of(bin, ".eh_frame_hdr", true) });
}

static void *index_debug_frame(struct binary *bin)
{
	return index_new(bin,
			 (struct cfi_index){ .section = section_of(bin, ".debug_frame", false) });
}

static const struct binary_attachment tables[] = {
	{ index_eh_frame, index_free },
	{ index_debug_frame, index_free },
};

bool cfi_find(struct binary *bin, struct elf_addr address, struct fde *ret)
{
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		const struct cfi_index *index = binary_attach(bin, &tables[i]);
		if (index && cfi_index_find(index, address, ret))
			return true;
	}
	return false;
}

struct elf_addr cfi_next_start(struct binary *bin, struct elf_addr address)
{
	struct elf_addr next = { UINT64_MAX };

	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		const struct cfi_index *index = binary_attach(bin, &tables[i]);
		const size_t below = index ? count_up_to(index, address) : 0;

		if (index && below < entry_count(index))
			next.value = MIN(next.value, entry_at(index, below).start.value);
	}
	return next;
}
