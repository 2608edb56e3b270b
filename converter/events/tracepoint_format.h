// The text that describes a tracepoint's fields, read with libtraceevent.
#pragma once

#include "events/tracepoint.h"

// `text` ends before the print format. NULL if it is damaged, or memory ran out.
const struct tracepoint_format *tracepoint_format_parse(const char *system, struct span text,
							struct arena *arena);
