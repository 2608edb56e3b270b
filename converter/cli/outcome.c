#include "cli/outcome.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/console.h"
#include "cli/interrupt.h"

void outcome_release(struct outcome *outcome)
{
	error_free(outcome->error);
	arena_release(&outcome->report.arena);
	string_list_release(&outcome->outputs);
	interner_release(&outcome->told);
	*outcome = (struct outcome){ 0 };
}

enum exit_status status_of_error(const struct error *err)
{
	return error_code(err) == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;
}

enum exit_status status_worse(enum exit_status a, enum exit_status b)
{
	static const int gravity[] = {
		[STATUS_STRICT] = 1, [STATUS_FAILED] = 2, [STATUS_USAGE] = 3
	};

	return gravity[a] > gravity[b] ? a : b;
}

enum exit_status outcome_status(const struct outcome *outcome, const struct options *options)
{
	if (outcome->error)
		return status_of_error(outcome->error);
	if (options->strict && interrupt_is_draining()) // the writer may not have sent everything
		return STATUS_STRICT;
	for (size_t i = 0; options->strict && i < outcome->report.warning_count; i++)
		if (!outcome->report.warnings[i].kind->is_advice)
			return STATUS_STRICT;
	return STATUS_OK;
}

static const char *shown_name(const char *path, const char *stream)
{
	return is_standard_stream(path) ? stream : path;
}

static void print_summary(const struct outcome *outcome, const char *input)
{
	const struct conversion_report *report = &outcome->report;
	const struct string_list *outputs = &outcome->outputs;
	char events[128] = "", joined[64] = "", more[64] = "";

	if (report->event_count == 1)
		snprintf(events, sizeof(events), " of %s", report->events[0].name);
	else if (report->event_count)
		snprintf(events, sizeof(events), " of %zu events", report->event_count);
	if (report->joined_samples)
		snprintf(joined, sizeof(joined), ", %" PRIu64 " joined", report->joined_samples);
	if (outputs->count + outcome->further_outputs > 1)
		snprintf(more, sizeof(more), " and %zu more",
			 outputs->count + outcome->further_outputs - 1);
	console_say("%s: %" PRIu64 " sample%s%s%s%s%s%s", input, report->samples,
		    text_plural(report->samples), events, joined, outputs->count ? " -> " : "",
		    outputs->count ? shown_name(outputs->items[0], "standard output") : "", more);
}

static void print_binaries(const struct conversion_report *report)
{
	for (size_t i = 0; i < report->binary_count; i++) {
		const struct binary_report *binary = &report->binaries[i];
		console_detail("%s%s%s: %" PRIu64 " sample%s; file: %s; symbols: %s", binary->path,
			       *binary->build_id ? ", build ID " : "", binary->build_id,
			       binary->leaf_samples, text_plural(binary->leaf_samples),
			       binary->status, binary->symbol_source);
		for (size_t j = 0; j < binary->attempt_count; j++)
			console_detail("  %s", binary->attempts[j]);
	}
}

static bool was_told(const struct outcome *outcome, const char *text)
{
	return interner_find(&outcome->told, text, strlen(text));
}

void outcome_print(const struct outcome *outcome, const struct options *options)
{
	const char *input = shown_name(outcome->input, "standard input");
	bool is_batch = options->inputs.count > 1;

	if (outcome->error)
		console_error(outcome->error);
	if (outcome->error || options->quiet)
		return;
	if (outcome->is_skipped) {
		if (!is_batch || options->verbose)
			console_say("%s: skipped: %s exists", input, outcome->outputs.items[0]);
		return;
	}
	if (!options->is_stand_in) // pprof's temporary file is of no interest
		print_summary(outcome, input);
	for (size_t i = 0; i < outcome->report.warning_count; i++) {
		const struct warning *warning = &outcome->report.warnings[i];
		if (!was_told(outcome, warning->message) &&
		    !(warning->kind->is_advice && was_told(outcome, warning->kind->name)))
			console_say("warning: %s%s%s", is_batch ? input : "", is_batch ? ": " : "",
				    warning->message);
	}
	if (options->verbose)
		print_binaries(&outcome->report);
}

struct error *outcome_print_new_warnings(struct outcome *outcome, const char *path,
					 const struct conversion_report *window,
					 const struct options *options)
{
	for (size_t i = 0; !options->quiet && i < window->warning_count; i++) {
		const struct warning *warning = &window->warnings[i];
		const char *kind = warning->kind->name;
		if (was_told(outcome, kind))
			continue;
		if (!interner_string(&outcome->told, kind) ||
		    !interner_string(&outcome->told, warning->message))
			return error_no_memory();
		console_say("warning: first in %s: %s", path, warning->message);
	}
	return NULL;
}
