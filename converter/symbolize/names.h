// The two names of a function in a profile. Each function leaves it unknown when memory runs out.
//
// `name` is what the user reads, and by which samples are grouped. `system_name` is the linker's:
//
//     symbol                 name        system_name
//     _ZN2ns3runEi           ns::run     _ZN2ns3runEi
//     parse.constprop.0      parse       parse.constprop.0
//     parse.cold             parse       parse
//     memcpy@@GLIBC_2.14     memcpy      memcpy
#pragma once

#include "symbolize/query.h"

enum {
	MAX_NAME_SIZE = 1 << 16
};

// Sets both, except that it drops a `system_name` that would make pprof rewrite `name`, and never
// leaves `name` empty.
void frame_set_names(struct source_frame *frame, const char *name, const char *system_name);

// From a linker's symbol. A function's clones and cold parts get its name.
void frame_name_from_symbol(struct source_frame *frame, const char *symbol, struct arena *arena);

// For a frame that has been named, if its function is known to be Ada's.
void frame_decode_ada(struct source_frame *frame, struct arena *arena);

// A frame with only a name, which is demangled but keeps suffixes such as ".isra.0", as it does in
// the kernel's own traces. NULL when memory ran out.
struct source_frame *frame_new_verbatim(struct arena *arena, struct span name);

// What precedes the "@" of a versioned symbol, cut to MAX_NAME_SIZE; NULL when memory ran out.
const char *symbol_without_version(const char *symbol, struct arena *arena);
