// Names for a module, which every load may put at another address.
//
// The recording gives where it began. That places either its entries in a kallsyms, even one of
// another boot, or the symbols in its file. The file's DWARF adds lines and inlined calls.
#pragma once

#include "symbolize/kernel_lists.h"

// As kernel_symbols_answer() does for a module.
const char *kernel_module_answer(const struct symbol_context *context, struct kernel_lists *lists,
				 const struct kernel_module *module, struct symbol_query *queries,
				 size_t count);
