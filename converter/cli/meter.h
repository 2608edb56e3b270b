// Measures how far a batch has come, in bytes of input.
#pragma once

#include "cli/options.h"
#include "cli/progress.h"

// A zeroed meter measures nothing.
struct meter {
	struct metered_input *inputs;
	size_t count;
};

MUST_USE struct error *meter_init(struct meter *meter, const struct string_list *inputs);
void meter_release(struct meter *meter);

// These three are thread-safe. The first gives what to pass to convert().
struct scan_progress *meter_watch(struct meter *meter, size_t index);
void meter_finish(struct meter *meter, size_t index, bool is_skipped);
struct progress_reading meter_read(void *meter);
