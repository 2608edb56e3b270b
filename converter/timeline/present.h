// The timeline as its one writer sees it.
#pragma once

#include "timeline/timeline.h"

// What a process has mapped after every change so far. Its trees last until the next change. Unlike
// a view, this takes no lock and does not keep the process from being collected.
struct address_space timeline_present_space(const struct timeline *timeline, uint32_t pid);
