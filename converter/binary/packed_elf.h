// ELF files that are compressed whole, in xz, gzip or zstd: kernel modules and MiniDebugInfo.
#pragma once

#include "binary/elf_file.h"

enum {
	MAX_INFLATED_FILE_SIZE = 256 << 20
};

// These return what elf_file_open() does.
int packed_elf_inflate(const char *path, struct span packed, struct elf_file **ret);
// The file need not be compressed.
int packed_elf_open(const char *path, struct elf_file **ret);
// The length of a path without the suffix that compression adds.
size_t packed_elf_plain_length(const char *path);
