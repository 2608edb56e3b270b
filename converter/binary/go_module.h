// Go's own table of functions, which outlives stripping. Thread-safe.
#pragma once

#include "binary/binary.h"
#include "binary/go_index.h"

// The linker splits text that is too long for a call to span. The parts may then be moved apart.
// This is `textsect` in Go's runtime/symtab.go, where textAddr() applies it.
struct text_section {
	uint64_t offset, end_offset; // as the table counts
	struct elf_addr address;
};

struct go_module {
	bool is_go, is_usable;
	bool is_unsupported; // it has no table in a known layout, and no sign of damage
	struct go_table table;
	size_t section_count;
	struct text_section sections[];
};

// Whether Go's toolchain made some of its code.
bool binary_has_go(const struct binary *bin);
// NULL unless the binary has Go's code.
const struct go_module *binary_go_module(struct binary *bin);
// As go_table_function_name(), for the function at `address`.
struct span go_module_function_name(const struct go_module *module, struct elf_addr address);
