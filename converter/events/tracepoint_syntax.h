// libtraceevent leaks on damaged text, so it is given only formats that a kernel could have
// written.
#pragma once

#include <stdbool.h>

// `text` must end in an empty print format.
bool tracepoint_syntax_is_sound(const char *text);
// It also leaks at each "__attribute__((user))", which some kernels do write.
void tracepoint_syntax_blank_attributes(char *text);
