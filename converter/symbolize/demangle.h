// Names as their programmers know them. Thread-safe.
//
// Each scheme has a file in mangling/. A mangled name may refer back to its own parts, so a short
// one can stand for a huge text. Names come from any file, so their size, stack and work are all
// bounded.
#pragma once

#include <stdbool.h>

#include "base/arena.h"

// Longer names stay mangled.
enum {
	MAX_MANGLED_SIZE = 4096,
	MAX_DEMANGLED_SIZE = 32768,
};

// Each gives the qualified name, without parameter lists, return type or Rust's hash. NULL if
// `name` is not mangled, is past a limit, or memory ran out.

// For a symbol of C++, Rust, D, OCaml, Haskell, Free Pascal or gfortran.
const char *demangle(const char *name, struct arena *arena);
// For the first three only, whose prefixes nothing else has. In DWARF, the others' entries say
// more. `is_recent` tells whether it is in a form of C++ that libiberty alone cannot read.
const char *demangle_linkage_name(const char *name, struct arena *arena, bool *is_recent);
// Only its unit's language tells Ada's names from C's.
const char *demangle_ada(const char *name, struct arena *arena);
