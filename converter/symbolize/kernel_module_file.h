// The symbols and lines in a module's .ko file, which is relocatable and often compressed.
//
// Its sections have no addresses, and a symbol's value is an offset in its section. So the kernel's
// layout has to be made again.
#pragma once

#include "binary/elf_file.h"
#include "symbolize/query.h"

// Seeks the module's file and its debug file as any binary's, once. NULL when memory ran out.
const struct binary_match *kernel_module_file_find(struct binary_finder *finder, const char *path,
						   struct build_id id);
// The one of them that has its symbols, or NULL.
struct elf_file *kernel_module_file_symbols(const struct binary *bin);

// Answers queries for the module as the kernel lays it out at `start`. Returns whether the file has
// any functions.
bool kernel_module_file_answer(struct elf_file *file, struct vaddr start, struct arena *arena,
			       struct symbol_query *queries, size_t count);

bool kernel_module_file_has_lines(const struct binary *bin);
// For a module that has them: answers the queries for which its DWARF has a line.
void kernel_module_file_answer_lines(const struct symbol_context *context, struct binary *bin,
				     struct vaddr start, struct symbol_query *queries,
				     size_t count);
