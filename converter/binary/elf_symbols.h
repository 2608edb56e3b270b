// The entries of an ELF symbol table, as the file states them.
//
// They are decoded in place: libelf would need a handle per thread, and a copy of a foreign table.
#pragma once

#include "binary/files.h"

struct elf_symbols {
	struct elf_file *file;
	struct span entries, names;
	size_t count;
};

struct elf_symbol {
	const char *name;
	uint64_t value, size;
	uint16_t section;
	uint8_t type, binding, other;
	bool has_lost_name; // it refers to a name that is not there
};

extern const char unreadable_symbols[]; // for warnings

// The .symtab of a file, which may be NULL. Without one, the count is 0.
struct elf_symbols elf_symbols_static(struct elf_file *file);
// The .dynsym of a binary, found through its dynamic section if it has no section headers.
struct elf_symbols elf_symbols_dynamic(const struct binary *bin);
// Nameless and undefined for an index that is out of range.
struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, uint64_t index);
