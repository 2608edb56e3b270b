// One function for each way to mangle names. Each fills an empty buffer, and returns whether the
// name was of its kind. The caller checks for overflow.
#pragma once

#include "symbolize/mangling/name_buffer.h"

// `is_recent` is set for a name that libiberty alone cannot read.
bool cxx_demangle(const char *name, struct name_buffer *out, bool *is_recent);
bool rust_demangle_name(const char *name, struct name_buffer *out);
bool d_demangle(const char *name, struct name_buffer *out);
bool ocaml_demangle(const char *name, struct name_buffer *out);
bool haskell_demangle(const char *name, struct name_buffer *out);
bool pascal_demangle(const char *name, struct name_buffer *out);
bool fortran_demangle(const char *name, struct name_buffer *out);
// Any C name could be Ada's, so this takes them all.
bool ada_demangle_name(const char *name, struct name_buffer *out);
