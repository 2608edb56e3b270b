// Rewrites a mangled C++ name into an equal one that libiberty can read.
//
// Since version 18, clang mangles constraints and the declarations of template parameters, which
// libiberty does not know. None of them is part of the name that we show, but they cannot just be
// cut out: substitutions count the parts before them, and may refer into what is cut. So this
// follows the grammar of the Itanium C++ ABI (5.1), and copies the name with each substitution
// spelled out:
//
//     _Z 1f I Tk 5Small 3Big S1_ Q <constraint> E v T_      f<Big, Big>
//     _Z 1f I           3Big 3Big               E
//
// It leaves out the signatures that are not shown, too.
#pragma once

#include "symbolize/mangling/name_buffer.h"

// gcc and clang write the qualifiers of a dependent name, as in T::a::b, in ways that look alike.
enum cxx_dialect {
	CXX_CLANG,
	CXX_GCC,
};

// Sets `is_recent` if it left out something that libiberty does not know.
bool cxx_rewrite(const char *name, enum cxx_dialect dialect, struct name_buffer *out,
		 bool *is_recent);
