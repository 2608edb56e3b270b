// What lies at the address that a sample read or wrote.
#pragma once

#include "timeline/timeline.h"

// A variable, or else a region such as "[heap]". It lasts as long as `arena`, and is NULL when
// memory ran out.
const char *data_symbol_name(const struct task_view *view, struct binary_finder *finder,
			     struct vaddr address, struct arena *arena);
