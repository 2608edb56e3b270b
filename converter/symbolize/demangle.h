// C++ and Rust names as their programmers know them. Thread-safe.
//
// libiberty does the work. A mangled name refers back to its own parts, so a short one can stand
// for a huge text. Names come from any file, so their size, stack and time are all bounded.
#pragma once

#include "base/arena.h"

// Longer names stay mangled.
enum {
	MAX_MANGLED_SIZE = 4096,
	MAX_DEMANGLED_SIZE = 32768,
	MAX_DEMANGLING_MILLISECONDS = 100,
};

// The qualified name, without parameter lists, return type or Rust's hash. NULL if `name` is not
// mangled, is past a limit, or memory ran out.
const char *demangle(const char *name, struct arena *arena);
