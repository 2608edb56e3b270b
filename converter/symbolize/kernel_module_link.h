// Makes an ordinary binary of a module's debug information.
//
// A module is a relocatable object, so every address and string offset in its DWARF is left to a
// relocation. libdw knows those of each machine. It gets a copy of the file in memory that holds
// only what is needed, already inflated, so it opens no file and meets no zstd section.
#pragma once

#include "binary/elf_file.h"

// `addresses` has one for each section. The result has no code, only DWARF and symbols. On failure
// it is NULL, and `problem` is libdw's reason unless memory ran out.
struct elf_file *kernel_module_link(struct elf_file *module, const uint64_t *addresses,
				    const char **problem);
