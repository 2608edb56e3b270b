#include "binary/packed_elf.h"

#include <errno.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/inflate.h"

enum {
	ROOM_GROWTH = 8
};

static bool format_of(struct span bytes, enum packing_format *ret)
{
	if (span_starts_with(bytes, "\x1f\x8b"))
		*ret = PACKED_GZIP;
	else if (span_starts_with(bytes, "\x28\xb5\x2f\xfd"))
		*ret = PACKED_ZSTD;
	else if (span_starts_with(bytes, "\xfd\x37zXZ"))
		*ret = PACKED_XZ;
	else
		return false;
	return true;
}

// No format need state the size truly, so room is added until it is enough.
int packed_elf_inflate(const char *path, struct span packed, struct elf_file **ret)
{
	enum packing_format format;
	if (!format_of(packed, &format))
		return FILE_CORRUPT_PACKING;

	for (size_t room = MIN(packed.size, MAX_INFLATED_FILE_SIZE / ROOM_GROWTH);
	     room < MAX_INFLATED_FILE_SIZE;) {
		size_t size = room = MIN(room * ROOM_GROWTH, MAX_INFLATED_FILE_SIZE);
		AUTO(free) uint8_t *bytes = memory_new_raw(room, 1);

		switch (bytes ? inflate_into(format, packed, bytes, &size) : INFLATE_NO_MEMORY) {
		case INFLATED:
			return elf_file_adopt(path, TAKE(bytes), size, ret);
		case INFLATE_CORRUPT:
			return FILE_CORRUPT_PACKING;
		case INFLATE_NO_MEMORY:
			return ENOMEM;
		case INFLATE_NO_ROOM:
			break;
		}
	}
	return FILE_INFLATES_TOO_FAR;
}

int packed_elf_open(const char *path, struct elf_file **ret)
{
	SCOPED(mapped_file_close) struct mapped_file file = { 0 };
	enum packing_format format;
	int result = elf_file_open(path, ret);
	if (result != FILE_NOT_ELF)
		return result;

	result = mapped_file_open(path, &file);
	if (result || !format_of(file.bytes, &format))
		return result ? result : FILE_NOT_ELF;
	result = packed_elf_inflate(path, file.bytes, ret);
	if (!result)
		(*ret)->mapping.status = file.status; // by which one file is told from another
	return result;
}

size_t packed_elf_plain_length(const char *path)
{
	static const char *const suffixes[] = { ".gz", ".xz", ".zst" };

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		if (text_ends_with(path, suffixes[i]))
			return strlen(path) - strlen(suffixes[i]);
	}
	return strlen(path);
}
