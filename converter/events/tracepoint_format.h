// The text of a tracepoint's `format` file, up to its "print fmt:".
//
// libtraceevent reads it too, but leaks when it is damaged.
#pragma once

#include "events/tracepoint.h"

// NULL if the text is damaged, or memory ran out.
const struct tracepoint_format *tracepoint_format_parse(const char *system, struct span text,
							struct arena *arena);
