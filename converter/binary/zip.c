// The layouts are those of PKWARE's APPNOTE.TXT, without the extensions for archives past 4 GiB.
#include "binary/zip.h"

#include <errno.h>

#include "base/memory.h"

enum {
	END_SIZE = 22,
	MAX_COMMENT_SIZE = 0xffff,
	LOCAL_NAME_SIZE_AT = 26,
	METHOD_STORED = 0,
};

// An entry of the central directory.
struct entry {
	struct span name;
	uint32_t header_offset, size;
	bool is_stored;
};

struct directory {
	struct cursor in;
	uint16_t entries_left;
};

//     | "PK\5\6" | u16 disks[2] | u16 counts[2] | u32 size | u32 offset | u16 size | comment |
static struct directory find_directory(struct span archive)
{
	for (size_t back = END_SIZE; back <= MIN(archive.size, END_SIZE + MAX_COMMENT_SIZE);
	     back++) {
		const uint8_t *end = archive.data + archive.size - back;

		if (!memcmp(end, "PK\5\6", 4) && load_u16(end + 20, false) == back - END_SIZE)
			return (struct directory){ cursor_at(archive, load_u32(end + 16, false),
							     false),
						   load_u16(end + 10, false) };
	}
	return (struct directory){ 0 };
}

static bool next_entry(struct directory *directory, struct entry *ret)
{
	struct cursor *in = &directory->in;

	if (!directory->entries_left || !span_starts_with(cursor_span(in, 10), "PK\1\2"))
		return false;
	directory->entries_left--;
	ret->is_stored = cursor_u16(in) == METHOD_STORED;
	cursor_skip(in, 8); // time, checksum
	ret->size = cursor_u32(in);
	cursor_skip(in, 4); // the size once inflated

	const uint16_t name_size = cursor_u16(in), extra_size = cursor_u16(in);
	const uint16_t comment_size = cursor_u16(in);

	cursor_skip(in, 8); // disk, attributes
	ret->header_offset = cursor_u32(in);
	ret->name = cursor_span(in, name_size);
	cursor_skip(in, (uint64_t)extra_size + comment_size);
	return !in->overrun;
}

// The member's own header has extra fields of its own, which is how zipalign pads it.
static struct span bytes_of(struct span archive, const struct entry *entry)
{
	struct cursor in = cursor_at(archive, entry->header_offset, false);

	if (!span_starts_with(cursor_span(&in, LOCAL_NAME_SIZE_AT), "PK\3\4"))
		return (struct span){ 0 };

	const uint16_t name_size = cursor_u16(&in), extra_size = cursor_u16(&in);
	cursor_skip(&in, (uint64_t)name_size + extra_size);
	return cursor_span(&in, entry->size);
}

bool zip_member_at(struct span archive, uint64_t offset, struct zip_member *ret)
{
	struct directory directory = find_directory(archive);
	struct entry nearest = { 0 };

	for (struct entry entry; next_entry(&directory, &entry);) {
		if (entry.header_offset <= offset && entry.header_offset >= nearest.header_offset)
			nearest = entry;
	}
	*ret = (struct zip_member){ nearest.name, bytes_of(archive, &nearest) };
	return nearest.is_stored && ret->bytes.size &&
	       offset - (uint64_t)(ret->bytes.data - archive.data) < ret->bytes.size;
}

static int find_member(struct span archive, const char *name, struct span *ret)
{
	struct directory directory = find_directory(archive);

	for (struct entry entry; next_entry(&directory, &entry);) {
		if (entry.name.size != strlen(name) || !span_starts_with(entry.name, name))
			continue;
		*ret = bytes_of(archive, &entry);
		return entry.is_stored ? 0 : FILE_PACKED_IN_ZIP;
	}
	return ENOENT;
}

int zip_open_elf(const char *path, struct elf_file **ret)
{
	const char *separator = strstr(path, ZIP_SEPARATOR);
	if (!separator)
		return ENOENT;

	AUTO(free) char *archive_path = memory_format("%.*s", (int)(separator - path), path);
	SCOPED(mapped_file_close) struct mapped_file archive = { 0 };
	struct span bytes = { 0 };

	int result = archive_path ? mapped_file_open(archive_path, &archive) : ENOMEM;
	if (!result)
		result = find_member(archive.bytes, separator + strlen(ZIP_SEPARATOR), &bytes);
	return result ?: elf_file_within(path, &archive, bytes, ret);
}
