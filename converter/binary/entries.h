// The functions in which programs and threads begin, as far as a binary's symbols tell.
// Thread-safe.
#pragma once

#include "binary/binary.h"

enum entry_kind {
	ENTRY_NONE,    // an ordinary function, which always has a caller
	ENTRY_UNKNOWN, // it has no name, and the binary may hold an entry
	ENTRY_IF_LAST, // at some times only start-up code lies beyond it
	ENTRY_ALWAYS,  // only start-up code lies beyond it
};

// `is_called` is false for a return address that no call precedes.
enum entry_kind binary_entry_kind(struct binary *bin, struct elf_addr address, bool is_called);

// Whether a frame there is the first on one of Go's stacks. This needs no symbols.
bool binary_begins_go_stack(struct binary *bin, struct elf_addr address, bool is_interrupted);
