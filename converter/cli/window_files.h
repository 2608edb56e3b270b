// Writes a file for each window of an input, as --every asks, and tells of each at once.
#pragma once

#include "cli/delivery.h"
#include "cli/report_file.h"

// `model` is the delivery of the input as a whole, not yet prepared. The report must be this
// input's alone until it is concluded.
MUST_USE struct error *window_files_convert(const struct delivery *model,
					    struct scan_progress *progress,
					    struct report_file *report);
