// Runtimes put more in a name than which function it is: the tier that compiled this copy, a serial
// number, the source file. So that one source function is one function, in this run and the next,
// `name` loses what tells copies apart, and `system_name` is as the runtime wrote it:
//
//     system_name                             name                         file     line
//     JS:^fib /app.js:3:13                    JS:*fib /app.js:3:13         /app.js  3
//     int64 [app] P::Fib(int32)[QuickJitted]  int64 [app] P::Fib(int32)
//     py::fib:/app.py                         py::fib:/app.py              /app.py
//
// The path stays in the name, since pprof sums functions by name alone.
#pragma once

#include "symbolize/query.h"

// A frame for a function that its runtime called `name`; NULL when memory ran out.
struct source_frame *jit_frame_new(struct arena *arena, struct span name);

// The path of a script, which may be given as a file: URL; NULL when memory ran out.
const char *jit_script_path(struct arena *arena, struct span script);

// Whether perf inject --jit made this file, of one function of a jitdump.
bool jit_is_injected_file(const char *path);
// Gives the answers from such a file the names that the jitdump itself would have led to.
void jit_names_respell(struct arena *arena, struct symbol_query *queries, size_t count);
