#include "cli/window_files.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "profile/fold_aslr.h"

struct window_files {
	const struct delivery *model;
	struct report_file *report;
	size_t count;
	int64_t began;
};

static struct delivery delivery_of_next(const struct window_files *files, struct outcome *outcome)
{
	struct delivery delivery = *files->model;

	delivery.outcome = outcome;
	delivery.window_number = files->count + 1;
	return delivery;
}

// So that a folder which cannot be written is found out now, and not after the first window.
static struct error *check_first(const struct window_files *files)
{
	SCOPED(outcome_release) struct outcome unused = { 0 };
	SCOPED(delivery_release) struct delivery delivery = delivery_of_next(files, &unused);

	return delivery_prepare(&delivery);
}

// The input remembers only its first path, since there may be no end to them.
static struct error *count_outputs(struct outcome *whole, const struct outcome *window)
{
	whole->further_outputs += window->outputs.count;
	if (whole->outputs.count || !window->outputs.count)
		return NULL;

	const char *first = arena_strdup(&whole->report.arena, window->outputs.items[0]);
	whole->further_outputs--;
	return first && ARRAY_PUSH(&whole->outputs, first) ? NULL : error_no_memory();
}

static struct error *take_window(void *context, struct profile **profile,
				 const struct conversion_report *report, bool is_live)
{
	struct window_files *files = context;
	const struct options *options = files->model->rules->options;
	struct outcome *whole = files->model->outcome;
	SCOPED(outcome_release) struct outcome window = { 0 };
	SCOPED(delivery_release) struct delivery delivery = delivery_of_next(files, &window);

	files->count++;
	TRY(delivery_prepare(&delivery));
	if (options->fold_aslr)
		TRY(profile_fold_aslr(profile));

	// Some of the files of --split-by may be there even after an error.
	AUTO(error_free) struct error *err = delivery_write(&delivery, *profile);
	if (window.outputs.count)
		report_file_add_window(files->report, whole->input, &window.outputs, *profile,
				       report);
	TRY(count_outputs(whole, &window));
	if (err)
		return TAKE(err);
	TRY(report_file_check(files->report));
	// A run that is over at once tells of all its windows together, as that of a file does.
	if (is_live && nanoseconds_now() - files->began > NANOSECONDS_PER_SECOND)
		TRY(outcome_print_new_warnings(whole, delivery.path, report, options));
	return NULL;
}

struct error *window_files_convert(const struct delivery *model, struct scan_progress *progress,
				   struct report_file *report)
{
	struct window_files files = { model, .report = report, .began = nanoseconds_now() };

	TRY(check_first(&files));
	return convert_windows(model->converter, model->outcome->input, progress,
			       &model->outcome->report,
			       &(struct window_taker){ take_window, &files });
}
