// Frees the parts of the timeline that no sample can need any more: exited tasks, superseded
// versions, and the mappings, files and names that only those referred to.
//
// Everything here is for the thread that makes changes, and no reader may be running.
#pragma once

#include "base/error.h"
#include "timeline/timeline.h"

// Whether enough has changed to pay for a collection.
bool timeline_should_collect(const struct timeline *timeline);

// Spares, in the next collection, what a sample of this thread would see at an earlier moment.
void timeline_keep(struct timeline *timeline, uint32_t pid, uint32_t tid, struct moment moment);

// No sample still to be summed may be earlier than `horizon`. Pinned mappings stay. After a
// failure, the timeline can only be released.
MUST_USE struct error *timeline_collect(struct timeline *timeline, struct moment horizon);

// At the end of a window, once nothing refers to its mappings. A file that has been rewritten in
// place is sought again when it is next needed. So is one that was not found, while perf is
// running.
void timeline_end_window(struct timeline *timeline, bool is_live);
