// The JSON of --report, written as the inputs finish. docs/report.md describes it.
#pragma once

#include "cli/json.h"
#include "cli/outcome.h"
#include "cli/output.h"

// A zeroed struct stands for no report: adding to it and finishing it do nothing.
struct report_file {
	const struct output_rules *rules;
	struct destination destination;
	struct output output;
	struct json json;
	int problem; // the first failure to write, as an errno value

	// While an input's windows are coming. Their paths are listed again at its end, and wait in
	// a temporary file, since there may be millions.
	bool has_windows;
	struct json paths;
	int paths_fd;
};

// Release the report whatever the outcome.
MUST_USE struct error *report_file_open(struct report_file *file, const struct output_rules *rules,
					const struct plugin_set *plugins);
// Each window of an input comes before the input itself.
void report_file_add_window(struct report_file *file, const char *input,
			    const struct string_list *outputs, const struct profile *profile,
			    const struct conversion_report *window);
// An error if it could not be written so far.
MUST_USE struct error *report_file_check(const struct report_file *file);
void report_file_add(struct report_file *file, const struct outcome *outcome);
// `merged` is NULL without --merge.
MUST_USE struct error *report_file_finish(struct report_file *file, const struct outcome *merged,
					  enum exit_status status);
void report_file_release(struct report_file *file);
