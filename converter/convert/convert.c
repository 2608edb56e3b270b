#include "convert/convert.h"

#include "base/io.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "naming/executions.h"
#include "naming/lookup.h"
#include "reporting/explain.h"
#include "scanning/scanner.h"

// In the warnings of all windows. Later ones are still in those of their own.
enum {
	MAX_DETAILS_OF_ALL_WINDOWS = 10000
};

static const struct warning_kind unwritten_window = {
	.name = "nothing_for_compiler",
	.cause = "windows that get no file",
	.is_advice = true,
};

// What lasts as long as the input.
struct conversion {
	const struct converter *converter;
	struct shortage_mark mark;
	struct scanner scanner;

	// Since the last profile.
	struct warnings warnings;
	struct statistics statistics;

	// Only with windows.
	size_t window_count;
	struct error *refusal; // why the last to get no profile for a compiler did not
	struct warnings all_warnings;
	struct statistics all_statistics;
};

static void scanned_window_release(struct scanned_window *window)
{
	tally_list_release(&window->tallies);
}

static struct error *scan_window(struct conversion *conversion, struct scanned_window *window)
{
	TRY(scanner_next_window(&conversion->scanner, window));
	scan_counts_add(&conversion->statistics.records, &window->counts);
	statistics_add_tallies(&conversion->statistics, &window->tallies);
	// Any stage may have met a shortage with silence, so the next must not build on it.
	return shortage_check(conversion->mark);
}

static bool has_stacks(const struct scanned_window *window)
{
	for (size_t i = 0; i < window->tallies.count; i++) {
		if (window->tallies.items[i]->stacks.count)
			return true;
	}
	return false;
}

// The recording's clock has no date unless it was made with -k. Then the first sample counts as
// taken when the file was last written or, in a pipe, at the epoch.
static void set_times(const struct recording *recording, const struct scanned_window *window,
		      struct interval samples, struct profile *profile)
{
	const uint64_t start = window->start ?: samples.first;
	const uint64_t end = window->end ?: MAX(samples.last, start);
	uint64_t date = (uint64_t)recording->modification_time + (window->start - window->origin);

	if (recording->wall_clock_time)
		date = recording->wall_clock_time +
		       (start ? start - recording->wall_clock_reference : 0);
	profile->time_nanos = saturate_to_signed(date);
	profile->duration_nanos = saturate_to_signed(end - start);
}

// How long the recording lasted, as far as is known by the end of this window.
static int64_t known_duration(const struct recording *recording,
			      const struct scanned_window *window, const struct profile *profile)
{
	const uint64_t stated = recording->last_sample_time - recording->first_sample_time;

	if (!window->start)
		return profile->duration_nanos;
	return saturate_to_signed(
		MAX(stated, window->start - window->origin + (uint64_t)profile->duration_nanos));
}

// Replaces the profile. A window may well have nothing for the compiler, and then gets NULL.
static struct error *derive_executions(struct conversion *conversion,
				       const struct naming_context *context,
				       const struct source_set *sources, struct profile **profile)
{
	AUTO(profile_free) struct profile *stacks = TAKE(*profile);
	struct error *err = executions_derive(context, sources, &conversion->statistics.events,
					      stacks, profile);

	if (!err && !context->options->compiler.is_merged)
		executions_judge(*profile, &conversion->warnings);
	if (!err || !conversion->converter->scanning.window_length ||
	    error_code(err) != ERROR_INPUT)
		return err;
	warnings_add(&conversion->warnings, &unwritten_window, "%s", error_message(err));
	error_free(conversion->refusal);
	conversion->refusal = err;
	return NULL;
}

static struct error *name_window(struct conversion *conversion, const struct scanned_window *window,
				 struct profile **ret)
{
	struct target *target = &conversion->scanner.target;
	struct statistics *statistics = &conversion->statistics;
	const struct naming_context context = {
		.options = &conversion->converter->naming,
		.symbols = target_symbol_context(target, NULL),
		.kernel = target->kernel,
		.selection = target->context.selection,
		.catalog = &target->context.catalog,
		.cgroups = &conversion->scanner.cgroups,
		.max_depth = target->context.unwind.max_depth,
	};
	SCOPED(source_set_release) struct source_set sources = { 0 };
	AUTO(profile_free) struct profile *profile = NULL;

	if (!source_set_gather(&sources, &window->tallies))
		return error_no_memory();
	preloader_help(&target->preloader);
	lookup_all(&context, &sources);
	TRY(shortage_check(conversion->mark));
	TRY(assemble_profile(&context, &sources, &statistics->arena, &statistics->events,
			     &profile));
	profile_freeze(profile);
	set_times(target->recording, window, statistics->samples.times, profile);

	preloader_cancel(&target->preloader); // what has not been loaded by now is not needed
	statistics_add_sources(
		statistics, &sources,
		&(struct binary_context){ target->recording, target->finder, target->kernel,
					  known_duration(target->recording, window, profile) });
	if (context.options->compiler.is_wanted)
		TRY(derive_executions(conversion, &context, &sources, &profile));
	*ret = TAKE(profile);
	return NULL;
}

static struct error *explain(const struct conversion *conversion, struct statistics *statistics,
			     struct warnings *warnings, struct conversion_report *report)
{
	explain_all(
		&(struct explainer){ &conversion->scanner.target.context, statistics, warnings },
		report);
	return shortage_check(conversion->mark);
}

static struct error *explain_no_profile(struct conversion *conversion)
{
	return explain_emptiness(&(struct explainer){ &conversion->scanner.target.context,
						      &conversion->statistics,
						      &conversion->warnings },
				 conversion->scanner.reader.early_end);
}

static struct error *convert_whole(struct conversion *conversion, struct conversion_report *report,
				   struct profile **ret)
{
	SCOPED(scanned_window_release) struct scanned_window window = { 0 };
	AUTO(profile_free) struct profile *profile = NULL;

	TRY(scan_window(conversion, &window));
	if (!has_stacks(&window))
		return explain_no_profile(conversion);
	TRY(name_window(conversion, &window, &profile));
	TRY(binary_finder_check(conversion->scanner.target.finder));
	TRY(explain(conversion, &conversion->statistics, &conversion->warnings, report));
	*ret = TAKE(profile);
	return NULL;
}

static void add_to_all_windows(struct conversion *conversion)
{
	statistics_add_window(&conversion->all_statistics, &conversion->statistics);
	warnings_add_all(&conversion->all_warnings, &conversion->warnings,
			 MAX_DETAILS_OF_ALL_WINDOWS);
}

static void begin_counting_afresh(struct conversion *conversion)
{
	statistics_release(&conversion->statistics);
	warnings_clear(&conversion->warnings);
}

static void report_release(struct conversion_report *report)
{
	arena_release(&report->arena);
}

// A binary that was rewritten meanwhile gets a warning here, not an error: the run has to go on.
static struct error *deliver_window(struct conversion *conversion, struct scanned_window *window,
				    const struct window_taker *taker, bool is_live)
{
	SCOPED(report_release) struct conversion_report report = { 0 };
	AUTO(profile_free) struct profile *profile = NULL;

	TRY(name_window(conversion, window, &profile));
	scanned_window_release(window);
	add_to_all_windows(conversion);
	conversion->statistics.records.lost_summed = 0; // it is of the whole recording
	TRY(explain(conversion, &conversion->statistics, &conversion->warnings, &report));
	begin_counting_afresh(conversion);
	if (!profile)
		return NULL;
	conversion->window_count++;
	return taker->take(taker->context, &profile, &report, is_live);
}

static struct error *convert_next_window(struct conversion *conversion,
					 const struct window_taker *taker, bool *is_last)
{
	SCOPED(scanned_window_release) struct scanned_window window = { 0 };
	struct feed *feed = reader_feed(&conversion->scanner.reader);
	struct error *err = NULL;

	TRY(scan_window(conversion, &window));
	*is_last = window.is_last;
	if (feed)
		feed_begin_reading_ahead(feed);
	// What was counted in a window without stacks is told with the next.
	if (has_stacks(&window))
		err = deliver_window(conversion, &window, taker, feed && feed->is_pipe);
	scanned_window_release(&window);
	if (!err && !window.is_last)
		err = scanner_end_window(&conversion->scanner);
	if (feed)
		feed_end_reading_ahead(feed);
	return err;
}

static struct error *convert_each_window(struct conversion *conversion,
					 struct conversion_report *report,
					 const struct window_taker *taker)
{
	for (bool is_last = false; !is_last;)
		TRY(convert_next_window(conversion, taker, &is_last));
	if (!conversion->window_count)
		return TAKE(conversion->refusal) ?: explain_no_profile(conversion);
	add_to_all_windows(conversion);
	return explain(conversion, &conversion->all_statistics, &conversion->all_warnings, report);
}

static struct error *check_fields(const struct scan_options *options)
{
	const struct string_list *fields = &options->selection->fields;

	if (options->needs_process_labels && (string_list_holds(fields, label_name(LABEL_PID)) ||
					      string_list_holds(fields, label_name(LABEL_PROCESS))))
		return error_usage(
			"--fields: a field called pid or process would hide the labels that "
			"splitting goes by");
	return NULL;
}

static struct error *conversion_open(struct conversion *conversion,
				     const struct converter *converter, const char *input,
				     struct scan_progress *progress)
{
	*conversion = (struct conversion){ converter, .mark = shortage_mark() };
	warnings_init(&conversion->warnings);
	warnings_init(&conversion->all_warnings);
	TRY(scanner_open(&conversion->scanner, input, &converter->scanning, &conversion->warnings,
			 progress));
	return check_fields(&converter->scanning);
}

// A shortage, or an input that changes, can look like any other fault.
static struct error *root_cause(const struct conversion *conversion, struct error *err)
{
	struct error *cause = input_check_unchanged(&conversion->scanner.reader.input)
				      ?: shortage_check(conversion->mark);
	if (!cause)
		return err;

	error_free(err);
	return cause;
}

// Takes `err`, which may be NULL, and returns what the caller should.
static struct error *conversion_close(struct conversion *conversion, const char *input,
				      struct error *err)
{
	if (err)
		err = error_wrap(root_cause(conversion, err), "%s",
				 is_standard_stream(input) ? "standard input" : input);
	scanner_close(&conversion->scanner);
	error_free(conversion->refusal);
	statistics_release(&conversion->statistics);
	statistics_release(&conversion->all_statistics);
	warnings_release(&conversion->warnings);
	warnings_release(&conversion->all_warnings);
	return err;
}

struct error *convert(const struct converter *converter, const char *input,
		      struct scan_progress *progress, struct conversion_report *report,
		      struct profile **ret)
{
	struct conversion conversion;
	struct error *err = conversion_open(&conversion, converter, input, progress)
				    ?: convert_whole(&conversion, report, ret);

	return conversion_close(&conversion, input, err);
}

struct error *convert_windows(const struct converter *converter, const char *input,
			      struct scan_progress *progress, struct conversion_report *report,
			      const struct window_taker *taker)
{
	struct conversion conversion;
	struct error *err = conversion_open(&conversion, converter, input, progress)
				    ?: convert_each_window(&conversion, report, taker);

	return conversion_close(&conversion, input, err);
}
