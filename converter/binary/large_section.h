// A compressed section too large to keep in memory is inflated into a nameless temporary file. It
// is then like a section that was never compressed: only the parts in use are resident.
#pragma once

#include "binary/elf_file.h"

// `packed` is part of `file`. NULL if the section is small, or anything fails: inflate_section()
// then needs no disk, and names any damage. Close the result, and free it.
struct mapped_file *large_section_inflate(const struct elf_file *file, uint32_t format,
					  struct span packed, uint64_t size);
