// Tells the kinds of file that we write from all others, by their first bytes.
#pragma once

#include <stdbool.h>

#include "base/cursor.h"

// How every report begins.
#define REPORT_FORMAT_NAME "perf2pprof-report"

enum output_kind {
	OUTPUT_PPROF,
	OUTPUT_FOLDED,
	OUTPUT_REPORT,
	OUTPUT_FOREIGN,
};

// `name` settles it for folded stacks that are all one frame deep, which could be any table.
enum output_kind earlier_output_kind(struct span content, const char *name);
