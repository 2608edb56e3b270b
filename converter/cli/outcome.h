// What became of one input, or of a merged profile.
#pragma once

#include "cli/options.h"
#include "reporting/report.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_STRICT = 3,
};

// A zeroed struct is empty.
struct outcome {
	const char *input;
	struct error *error;
	bool is_skipped;
	struct conversion_report report;
	struct string_list outputs; // the paths live in the report's arena
	// With --every.
	size_t further_outputs;
	struct interner told; // the kinds of warning that have been printed, and their messages
};

void outcome_release(struct outcome *outcome);
enum exit_status outcome_status(const struct outcome *outcome, const struct options *options);
// Prints the error, or the summary, warnings and details that the options ask for.
void outcome_print(const struct outcome *outcome, const struct options *options);
// For a run that may never end: prints each kind of warning when a window first has it. At the end,
// outcome_print() repeats only a fault whose count has grown since.
MUST_USE struct error *outcome_print_new_warnings(struct outcome *outcome, const char *path,
						  const struct conversion_report *window,
						  const struct options *options);

enum exit_status status_of_error(const struct error *err);
enum exit_status status_worse(enum exit_status a, enum exit_status b);
