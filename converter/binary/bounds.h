// Where functions begin and end when no symbol says so. Thread-safe.
//
// Stripping leaves the unwind tables, which have an entry for each function. Assembly often has
// symbols without sizes, and local labels that look like more functions:
//
//     symbols     copy     copy.loop      (stripped)     fill
//     FDEs                                |----------|   |------|
//     functions   |------- copy -------|  | nameless |   | fill |
#pragma once

#include "binary/symbols.h"

// The start of the function that holds `address`, by the unwind tables alone. `size` is 0 if they
// do not give it.
bool binary_function_start(struct binary *bin, struct elf_addr address, struct elf_addr *ret,
			   uint64_t *size);

// `symbols` are sorted, and each without a size reaches up to the next. This ends those where their
// functions do, and drops the labels within them. Returns how many symbols remain.
size_t bound_unsized_symbols(struct binary *bin, struct symbol *symbols, size_t count);
