// libdw, looking at sections that we have read. A handle belongs to one thread: a shared one loses
// lookups silently.
//
// libdw is shown no file, so it inflates nothing and cannot go looking for dwz or .dwo files, which
// would ignore the symfs and could block on a FIFO. Never ask it for a skeleton's split unit.
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/dwarf/sections.h"

// A zeroed handle is closed.
struct debug_handle {
	Dwarf *dwarf;
	Elf *elf;
	struct section_table *table;
};

// The sections' bytes are borrowed. Fails only for lack of memory.
bool debug_handle_open(struct debug_handle *handle, const struct debug_sections *sections);
void debug_handle_close(struct debug_handle *handle);

// All use of a handle goes inside `run`. libdw cannot survive a failed allocation, so `run` is then
// abandoned: it must keep what it owns in `context`, and the handle is good only for closing.
bool debug_handle_guard(void (*run)(void *context), void *context);
