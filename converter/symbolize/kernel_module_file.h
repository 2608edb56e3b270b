// The symbols in a module's .ko file, which is relocatable and often compressed.
//
// Its sections have no addresses, and a symbol's value is an offset in its section. So the kernel's
// layout has to be made again.
#pragma once

#include "binary/elf_file.h"
#include "symbolize/kernel_lists.h"

// The module's file, or its debug file, with the recorded build ID if there is one; or NULL.
struct elf_file *kernel_module_file_find(struct kernel_lists *lists,
					 const struct kernel_module *module);

// Answers queries for the module as the kernel lays it out at `start`. Returns whether the file has
// any functions.
bool kernel_module_file_answer(struct elf_file *file, struct vaddr start, struct arena *arena,
			       struct symbol_query *queries, size_t count);
