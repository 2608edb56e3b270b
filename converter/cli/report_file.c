#include "cli/report_file.h"

#include <errno.h>
#include <unistd.h>

enum {
	REPORT_VERSION = 1
};

static void add_strings(struct json *json, const char *key, const char *const *items, size_t count)
{
	json_open(json, key, '[');
	for (size_t i = 0; i < count; i++)
		json_string(json, NULL, items[i]);
	json_close(json, ']');
}

static void add_outputs(struct json *json, const struct string_list *outputs)
{
	add_strings(json, "outputs", outputs->items, outputs->count);
}

static void add_event(struct json *json, const struct event_totals *event)
{
	json_open(json, NULL, '{');
	json_string(json, "name", event->name);
	json_number(json, "samples", event->samples);
	json_number(json, "period", event->period);
	json_string(json, "count_column", event->count_column);
	json_string(json, "period_column", event->period_column);
	json_close(json, '}');
}

static void add_binary(struct json *json, const struct binary_report *binary, uint64_t samples)
{
	json_open(json, NULL, '{');
	json_string(json, "path", binary->path);
	json_string(json, "build_id", *binary->build_id ? binary->build_id : NULL);
	json_string(json, "status", binary->status);
	json_string(json, "symbol_source", binary->symbol_source);
	json_number(json, "samples", binary->leaf_samples);
	json_share(json, "share", binary->leaf_samples, samples);
	json_number(json, "stack_samples", binary->stack_samples);
	add_strings(json, "tried", binary->attempts, binary->attempt_count);
	json_close(json, '}');
}

static void add_warning(struct json *json, const struct warning *warning)
{
	json_open(json, NULL, '{');
	json_string(json, "kind", warning->kind->name);
	json_string(json, "message", warning->message);
	json_bool(json, "advice", warning->kind->is_advice);
	json_close(json, '}');
}

static void add_statistics(struct json *json, const struct conversion_report *report)
{
	json_number(json, "samples", report->samples);
	json_number(json, "lost_samples", report->lost_samples);
	json_number(json, "lost_waits", report->lost_waits);
	json_number(json, "folded_ticks", report->folded_ticks);
	json_number(json, "throttles", report->throttles);
	json_number(json, "throttled_nanos", report->throttled_nanos);
	json_share(json, "throttled_share", report->throttled_nanos, report->duration);
	json_number(json, "joined_samples", report->joined_samples);
	json_open(json, "events", '[');
	for (size_t i = 0; i < report->event_count; i++)
		add_event(json, &report->events[i]);
	json_close(json, ']');

	json_open(json, "unfinished_stacks", '{');
	for (size_t i = 0; i < report->unfinished_count; i++)
		json_number(json, report->unfinished[i].cause, report->unfinished[i].samples);
	json_close(json, '}');

	json_open(json, "binaries", '[');
	for (size_t i = 0; i < report->binary_count; i++)
		add_binary(json, &report->binaries[i], report->samples);
	json_close(json, ']');

	json_open(json, "warnings", '[');
	for (size_t i = 0; i < report->warning_count; i++)
		add_warning(json, &report->warnings[i]);
	json_close(json, ']');
}

static void add_result(struct json *json, const struct outcome *outcome)
{
	static const char *const codes[] = {
		[ERROR_INPUT] = "input",       [ERROR_USAGE] = "usage",	  [ERROR_LIMIT] = "limit",
		[ERROR_SHORTAGE] = "shortage", [ERROR_SYSTEM] = "system",
	};
	const char *success = outcome->is_skipped ? "skipped" : "ok";

	json_string(json, "status", outcome->error ? "failed" : success);
	json_string(json, "error", outcome->error ? error_message(outcome->error) : NULL);
	json_string(json, "error_code", outcome->error ? codes[error_code(outcome->error)] : NULL);
}

static void flush(struct report_file *file)
{
	if (!file->problem)
		file->problem = json_flush(&file->json, file->output.fd);
}

static struct error *check_destination(const struct output_rules *rules, struct destination *ret)
{
	struct output_request request = { .path = rules->options->report,
					  .type.kind = OUTPUT_REPORT };

	return destination_check(rules, &request, ret);
}

struct error *report_file_open(struct report_file *file, const struct output_rules *rules,
			       const struct plugin_set *plugins)
{
	struct json *json = &file->json;

	file->rules = rules;
	TRY(check_destination(rules, &file->destination));
	TRY(output_open(&file->output, &file->destination));
	json_open(json, NULL, '{');
	json_string(json, "format", REPORT_FORMAT_NAME);
	json_number(json, "version", REPORT_VERSION);
	json_string(json, "program_version", PROGRAM_VERSION);
	json_open(json, "refused_plugins", '[');
	for (size_t i = 0; plugin_set_refusal(plugins, i); i++)
		json_string(json, NULL, plugin_set_refusal(plugins, i));
	json_close(json, ']');
	json_open(json, "inputs", '[');
	return NULL;
}

static void begin_input(struct json *json, const char *input)
{
	json_open(json, NULL, '{');
	json_string(json, "input", input);
}

void report_file_add_window(struct report_file *file, const char *input,
			    const struct string_list *outputs, const struct profile *profile,
			    const struct conversion_report *window)
{
	struct json *json = &file->json;

	if (file->output.destination && !file->problem && !file->has_windows) {
		file->problem = io_open_temporary(&file->paths_fd);
		file->has_windows = !file->problem;
		begin_input(json, input);
		json_open(json, "windows", '[');
		file->paths.depth = json->depth;
		file->paths.needs_comma = false;
	}
	if (!file->has_windows || file->problem)
		return;
	json_open(json, NULL, '{');
	add_outputs(json, outputs);
	json_number(json, "time_nanos", (uint64_t)profile->time_nanos);
	json_number(json, "duration_nanos", (uint64_t)profile->duration_nanos);
	add_statistics(json, window);
	json_close(json, '}');
	for (size_t i = 0; i < outputs->count; i++)
		json_string(&file->paths, NULL, outputs->items[i]);
	file->problem = json_flush(&file->paths, file->paths_fd);
	flush(file);
}

static void add_outputs_of_windows(struct report_file *file)
{
	char text[1 << 12];
	size_t got = sizeof(text);

	json_open(&file->json, "outputs", '[');
	flush(file);
	if (!file->problem && lseek(file->paths_fd, 0, SEEK_SET))
		file->problem = errno;
	while (!file->problem && got == sizeof(text))
		file->problem = io_read(file->paths_fd, text, sizeof(text), &got)
					?: io_write(file->output.fd, text, got);
	file->json.needs_comma = true;
	json_close(&file->json, ']');
	close(file->paths_fd);
	file->has_windows = false;
}

void report_file_add(struct report_file *file, const struct outcome *outcome)
{
	struct json *json = &file->json;

	if (!file->output.destination || file->problem)
		return;
	if (file->has_windows)
		json_close(json, ']');
	else
		begin_input(json, outcome->input);
	add_result(json, outcome);
	if (file->has_windows)
		add_outputs_of_windows(file);
	else
		add_outputs(json, &outcome->outputs);
	if (!outcome->error && !outcome->is_skipped)
		add_statistics(json, &outcome->report);
	json_close(json, '}');
	flush(file);
}

struct error *report_file_check(const struct report_file *file)
{
	return file->problem
		       ? error_system(file->problem, "cannot write %s", file->destination.name)
		       : NULL;
}

struct error *report_file_finish(struct report_file *file, const struct outcome *merged,
				 enum exit_status status)
{
	struct json *json = &file->json;

	if (!file->output.destination)
		return NULL;
	json_close(json, ']');
	if (merged) {
		json_open(json, "merged", '{');
		add_result(json, merged);
		add_outputs(json, &merged->outputs);
		json_number(json, "samples", merged->report.samples);
		json_close(json, '}');
	}
	json_number(json, "exit_status", status);
	json_close(json, '}');
	flush(file);
	TRY(report_file_check(file));

	// One of this run's profiles may have taken the name since.
	SCOPED(destination_release) struct destination again = { 0 };
	TRY(check_destination(file->rules, &again));
	return output_commit(&file->output);
}

void report_file_release(struct report_file *file)
{
	output_close(&file->output);
	destination_release(&file->destination);
	json_release(&file->json);
	json_release(&file->paths);
	if (file->has_windows)
		close(file->paths_fd);
}
