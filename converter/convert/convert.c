#include "convert/convert.h"

#include "base/io.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "convert/assembly.h"
#include "convert/findings.h"
#include "convert/naming.h"
#include "convert/scanner.h"
#include "symbolize/jitdump.h"

static void conversion_init(struct conversion *conversion, const struct converter *converter,
			    const char *path)
{
	*conversion = (struct conversion){
		.converter = converter,
		.path = path,
		.unwind.max_depth = MIN(converter->max_stack ?: MAX_STACK_DEPTH, MAX_STACK_DEPTH),
		.unwind.omits_kernel = converter->no_kernel,
		.labels = converter->selection->labels,
		.cgroups.value_size = sizeof(const char *),
	};
	if (converter->needs_process_labels)
		conversion->labels |= 1 << LABEL_PROCESS | 1 << LABEL_PID;
	warnings_init(&conversion->warnings);
	timeline_init(&conversion->timeline);
	task_group_begin(&conversion->preparations, converter->pool);
}

static void conversion_release(struct conversion *conversion)
{
	task_group_wait(&conversion->preparations, 0);
	for (size_t i = 0; i < conversion->jitdumps.count; i++)
		jitdump_free(conversion->jitdumps.items[i]);
	free(conversion->jitdumps.items);
	if (conversion->kernel)
		kernel_symbols_free(conversion->kernel);
	if (conversion->finder)
		binary_finder_free(conversion->finder);
	interner_release(&conversion->cgroups);
	timeline_release(&conversion->timeline);
	reader_close(&conversion->reader);
	warnings_release(&conversion->warnings);
	arena_release(&conversion->arena);
}

static struct error *check_flags(const struct converter *converter)
{
	const struct string_list *fields = &converter->selection->fields;

	if (converter->needs_process_labels &&
	    (string_list_holds(fields, label_name(LABEL_PID)) ||
	     string_list_holds(fields, label_name(LABEL_PROCESS))))
		return error_usage(
			"--fields: a field called pid or process would hide the labels that "
			"splitting goes by");
	return NULL;
}

static bool has_stacks(const struct tally_list *tallies)
{
	for (size_t i = 0; i < tallies->count; i++) {
		if (tallies->items[i]->stacks.count)
			return true;
	}
	return false;
}

// Any stage may have met a shortage with silence, so the next must not build on it.
static struct error *run(struct conversion *conversion, struct shortage_mark mark,
			 struct conversion_progress *progress, struct conversion_report *report,
			 struct profile **ret)
{
	SCOPED(dispatcher_release) struct dispatcher dispatcher;
	SCOPED(census_release)
	struct census census = { conversion, .tallies = &dispatcher.tallies };

	dispatcher_init(&dispatcher, conversion);
	TRY(reader_open(&conversion->reader, conversion->path, &conversion->warnings));
	TRY(check_flags(conversion->converter));
	TRY(scan_recording(conversion, &dispatcher, progress));
	TRY(input_check_unchanged(&conversion->reader.input));
	TRY(shortage_check(mark));
	if (!has_stacks(&dispatcher.tallies))
		return findings_explain_emptiness(&census);
	for (size_t i = 0; i < dispatcher.tallies.count; i++)
		tally_finish(dispatcher.tallies.items[i]);
	reader_finish(&conversion->reader);
	if (!census_take(&census))
		return error_no_memory();
	naming_consult_sources(&census);
	TRY(shortage_check(mark));

	AUTO(profile_free) struct profile *profile = NULL;
	TRY(assemble_profile(&census, report, &profile));
	conversion->is_abandoned = true; // what has not been prepared by now is not needed
	task_group_wait(&conversion->preparations, 0);
	findings_of_records(&census, report);
	findings_of_stacks(&census, report);
	findings_of_binaries(&census, profile->duration_nanos, report);
	report->warnings =
		warnings_summarize(&conversion->warnings, &report->arena, &report->warning_count);
	TRY(binary_finder_check(conversion->finder));
	TRY(shortage_check(mark));
	*ret = TAKE(profile);
	return NULL;
}

// A shortage, or an input that changes, can look like any other fault.
static struct error *root_cause(const struct conversion *conversion, struct shortage_mark mark,
				struct error *err)
{
	struct error *cause =
		input_check_unchanged(&conversion->reader.input) ?: shortage_check(mark);
	if (!cause)
		return err;

	error_free(err);
	return cause;
}

struct error *convert(const struct converter *converter, const char *input,
		      struct conversion_progress *progress, struct conversion_report *report,
		      struct profile **ret)
{
	struct shortage_mark mark = shortage_mark();
	struct conversion conversion;

	conversion_init(&conversion, converter, input);
	struct error *err = run(&conversion, mark, progress, report, ret);
	if (err)
		err = root_cause(&conversion, mark, err);
	conversion.is_abandoned = true;
	conversion_release(&conversion);
	return err ? error_wrap(err, "%s", is_standard_stream(input) ? "standard input" : input)
		   : NULL;
}
