// C++ and Rust names as their programmers know them. Thread-safe.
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
