#include "cli/batch.h"

#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/console.h"
#include "cli/delivery.h"
#include "cli/meter.h"
#include "cli/output_names.h"
#include "cli/report_file.h"
#include "cli/resources.h"
#include "cli/sequence.h"
#include "cli/unstripper.h"
#include "cli/window_files.h"
#include "naming/executions.h"
#include "naming/layout.h"
#include "profile/fold_aslr.h"
#include "profile/merge.h"

// How far each thread may run ahead of a slow input. A profile waiting to be merged is far larger
// than a report waiting to be printed.
enum {
	INPUTS_AHEAD = 64,
	INPUTS_AHEAD_OF_MERGE = 2,
};

static const struct warning_kind repeated_input = { .name = "repeated_input" };

struct job {
	struct outcome outcome;
	struct profile *profile; // while it waits to be merged
};

struct batch {
	const struct options *options;
	const struct converter *converter;
	struct output_rules rules;
	struct unstripper unstripper;
	struct arena arena;
	const char **stems;
	struct job *jobs; // a ring
	size_t job_count;
	struct meter meter;

	// Used in input order, by one thread at a time.
	struct report_file report;
	struct merger *merger;
	INTERNER_OF(const char *) merged_files; // the input that first named each
	struct outcome merged;
	struct delivery merged_delivery;
	size_t converted, skipped, failed;
	enum exit_status status;
};

static void batch_release(struct batch *batch)
{
	delivery_release(&batch->merged_delivery);
	outcome_release(&batch->merged);
	merger_free(batch->merger);
	interner_release(&batch->merged_files.table);
	report_file_release(&batch->report);
	meter_release(&batch->meter);
	arena_release(&batch->arena);
	unstripper_release(&batch->unstripper);
	output_rules_release(&batch->rules);
}

static struct error *convert_input(struct batch *batch, size_t index, struct outcome *outcome,
				   struct profile **ret)
{
	return convert(batch->converter, outcome->input, meter_watch(&batch->meter, index),
		       &outcome->report, ret);
}

// Among many inputs, an error about an output must say whose it is.
static struct error *blame(const struct batch *batch, const char *input, struct error *err)
{
	return err && batch->options->inputs.count > 1 ? error_wrap(err, "%s", input) : err;
}

static struct error *convert_to_file(struct batch *batch, size_t index, struct outcome *outcome)
{
	SCOPED(delivery_release)
	struct delivery delivery = { .rules = &batch->rules,
				     .converter = batch->converter,
				     .stem = batch->stems[index],
				     .outcome = outcome };
	AUTO(profile_free) struct profile *profile = NULL;

	if (batch->options->window_length)
		return window_files_convert(&delivery, meter_watch(&batch->meter, index),
					    &batch->report);
	TRY(blame(batch, outcome->input, delivery_prepare(&delivery)));
	if (outcome->is_skipped)
		return NULL;
	TRY(convert_input(batch, index, outcome, &profile));
	if (batch->options->fold_aslr)
		TRY(blame(batch, outcome->input, profile_fold_aslr(&profile)));
	return blame(batch, outcome->input, delivery_write(&delivery, profile));
}

static void work(void *context, size_t index)
{
	struct batch *batch = context;
	struct job *job = &batch->jobs[index % batch->job_count];
	struct outcome *outcome = &job->outcome;
	struct shortage_scope own_shortages = { 0 };
	struct shortage_scope *outer = shortage_enter(&own_shortages);

	outcome->input = batch->options->inputs.items[index];
	outcome->error = batch->merger ? convert_input(batch, index, outcome, &job->profile)
				       : convert_to_file(batch, index, outcome);
	shortage_enter(outer);
	meter_finish(&batch->meter, index, outcome->is_skipped);
}

// It is summed all the same, since a script may mean to give it more weight.
static struct error *warn_if_repeated(struct batch *batch, struct outcome *outcome)
{
	struct conversion_report *report = &outcome->report;
	struct stat status;

	if (is_standard_stream(outcome->input) ? fstat(STDIN_FILENO, &status)
					       : stat(outcome->input, &status))
		return NULL;

	const uint64_t identity[] = { status.st_dev, status.st_ino };
	const char **first = INTERNER_ADD(&batch->merged_files, identity, NULL);
	if (!first)
		return error_no_memory();
	if (!*first || S_ISFIFO(status.st_mode)) {
		*first = outcome->input;
		return NULL;
	}

	struct warning *warnings =
		arena_new(&report->arena, report->warning_count + 1, sizeof(*warnings));
	const char *message =
		arena_format(&report->arena,
			     "it is summed again, being the same file as %s: name it once", *first);
	if (!warnings || !message)
		return error_no_memory();
	warnings[0] = (struct warning){ &repeated_input, 1, message };
	for (size_t i = 0; i < report->warning_count; i++)
		warnings[i + 1] = report->warnings[i];
	report->warnings = warnings;
	report->warning_count++;
	return NULL;
}

static struct error *merge(struct batch *batch, struct job *job)
{
	const struct conversion_report *report = &job->outcome.report;
	AUTO(free) struct merge_event *events = memory_new(report->event_count, sizeof(*events));
	if (!events)
		return error_no_memory();

	for (size_t i = 0; i < report->event_count; i++) {
		const struct event_totals *event = &report->events[i];
		events[i] = (struct merge_event){ event->name, event->count_column,
						  event->period_column, event->is_cpu_measure };
	}
	TRY(warn_if_repeated(batch, &job->outcome));
	TRY(merger_add(batch->merger, job->profile, events, report->event_count));
	batch->merged.report.samples += report->samples;
	return NULL;
}

static void announce(struct batch *batch, const struct outcome *outcome)
{
	outcome_print(outcome, batch->options);
	batch->status = status_worse(batch->status, outcome_status(outcome, batch->options));
}

static void conclude(void *context, size_t index)
{
	struct batch *batch = context;
	struct job *job = &batch->jobs[index % batch->job_count];
	struct outcome *outcome = &job->outcome;

	if (batch->merger && !outcome->error)
		outcome->error = blame(batch, outcome->input, merge(batch, job));
	if (outcome->error)
		batch->failed++;
	else if (outcome->is_skipped)
		batch->skipped++;
	else
		batch->converted++;
	announce(batch, outcome);
	report_file_add(&batch->report, outcome);
	outcome_release(outcome);
	profile_free(TAKE(job->profile));
}

static struct error *judge_executions(const struct profile *sum, struct conversion_report *report)
{
	SCOPED(warnings_release) struct warnings warnings;
	const struct shortage_mark mark = shortage_mark();

	warnings_init(&warnings);
	executions_judge(sum, &warnings);
	report->warnings = warnings_summarize(&warnings, &report->arena, &report->warning_count);
	return shortage_check(mark);
}

static struct error *write_merged(struct batch *batch)
{
	AUTO(profile_free) struct profile *profile = NULL;

	if (!batch->converted)
		return error_new("no input could be converted, so there is nothing to merge");
	TRY(merger_finish(batch->merger, &profile));
	if (batch->options->disasm_for && layout_count_chosen(profile) > 1)
		return error_new("--disasm-for %s: the inputs have several builds of it: give a "
				 "build ID, or merge fewer",
				 batch->options->disasm_for);
	if (batch->options->format->is_for_compiler)
		TRY(judge_executions(profile, &batch->merged.report));
	return delivery_write(&batch->merged_delivery, profile);
}

static void finish_merge(struct batch *batch)
{
	char inputs[64];

	snprintf(inputs, sizeof(inputs), "merged %zu of %zu inputs", batch->converted,
		 batch->options->inputs.count);
	batch->merged.input = inputs;
	batch->merged.error = write_merged(batch);
	announce(batch, &batch->merged);
	batch->merged.input = NULL;
}

static struct error *prepare(struct batch *batch)
{
	const struct options *options = batch->options;

	TRY(output_rules_init(&batch->rules, options));
	if (options->out_dir)
		TRY(destination_make_folder(options->out_dir));
	if (options->report)
		TRY(report_file_open(&batch->report, &batch->rules,
				     batch->converter->scanning.plugins));
	if (!options->merge) {
		batch->stems = output_names_choose_stems(&options->inputs, &batch->arena);
		return batch->stems ? NULL : error_no_memory();
	}
	batch->merged_delivery = (struct delivery){ .rules = &batch->rules,
						    .converter = batch->converter,
						    .stem = "merged",
						    .outcome = &batch->merged };
	TRY(delivery_prepare(&batch->merged_delivery));
	batch->merger = merger_new();
	return batch->merger ? NULL : error_no_memory();
}

static bool wants_progress(const struct options *options)
{
	bool prints_text = is_standard_stream(options->output) ||
			   is_standard_stream(options->report) || options->window_length;

	return !options->quiet && progress_can_show() && !(prints_text && isatty(STDOUT_FILENO));
}

static struct error *convert_all(struct batch *batch)
{
	const struct options *options = batch->options;
	struct pool *pool = batch->converter->scanning.pool;
	size_t limit = resources_conversion_limit(), width = MIN(pool_threads(pool), limit);
	size_t ahead = options->merge ? INPUTS_AHEAD_OF_MERGE : INPUTS_AHEAD;
	SCOPED(progress_stop)
	struct progress_bar bar = { .read = meter_read, .context = &batch->meter };

	// Windows are announced and reported as they come, so their inputs take turns.
	batch->job_count = options->window_length ? 1 : MIN(width * ahead, options->inputs.count);
	batch->jobs = arena_new(&batch->arena, batch->job_count, sizeof(*batch->jobs));
	if (!batch->jobs)
		return error_no_memory();
	if (wants_progress(options)) {
		TRY(meter_init(&batch->meter, &options->inputs));
		progress_start(&bar);
	}

	struct sequence sequence = { .count = options->inputs.count,
				     .width = width,
				     .window = batch->job_count,
				     .work = work,
				     .conclude = conclude,
				     .context = batch };
	return sequence_run(&sequence, pool);
}

struct error *batch_run(const struct options *options, const struct converter *converter,
			enum exit_status *status)
{
	struct converter supplied = *converter;
	SCOPED(batch_release)
	struct batch batch = { .options = options, .converter = &supplied, .status = *status };

	batch.unstripper.rules = &batch.rules;
	supplied.naming.disassembly.supply = unstripper_supply;
	supplied.naming.disassembly.context = &batch.unstripper;
	TRY(prepare(&batch));
	TRY(convert_all(&batch));
	if (options->merge)
		finish_merge(&batch);
	else if (options->inputs.count > 1 && !options->quiet)
		console_say("%zu inputs: %zu converted, %zu skipped, %zu failed",
			    options->inputs.count, batch.converted, batch.skipped, batch.failed);
	*status = batch.status;
	return report_file_finish(&batch.report, options->merge ? &batch.merged : NULL,
				  batch.status);
}
