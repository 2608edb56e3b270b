#include <inttypes.h>

#include "base/text.h"
#include "reporting/explain.h"

#define HARDWARE_TRACE_REMEDY \
	"turn it into samples with perf inject --itrace=i100usg -i FILE -o NEW"

static const struct warning_kind damaged_records = { .name = "damaged_records" };
static const struct warning_kind damaged_samples = { .name = "damaged_samples" };
static const struct warning_kind unsupported_samples = {
	.name = "unsupported_samples",
	.remedy = "try a newer perf2pprof",
};
static const struct warning_kind unknown_events = { .name = "unknown_events" };
static const struct warning_kind unknown_records = { .name = "unknown_records", .is_advice = true };
static const struct warning_kind late_samples = {
	.name = "late_samples",
	.remedy = "they are counted, but perhaps in a later window or under the wrong names",
};
static const struct warning_kind late_records = {
	.name = "late_records",
	.remedy = "samples from just before each came may be under the wrong binary or name",
};
static const struct warning_kind incomplete_maps = {
	.name = "incomplete_maps",
	.remedy = "record with a longer --proc-map-timeout",
};
static const struct warning_kind hardware_trace = {
	.name = "hardware_trace",
	.remedy = HARDWARE_TRACE_REMEDY,
	.is_advice = true,
};
static const struct warning_kind deferred_chains = { .name = "missing_deferred_chains",
						     .is_advice = true };
static const struct warning_kind no_switch_records = {
	.name = "no_switch_records",
	.remedy = "for off-CPU time, record with --switch-events",
	.is_advice = true,
};
static const struct warning_kind no_switch_samples = {
	.name = "no_switch_samples",
	.remedy =
		"record with -e sched:sched_switch (or -e context-switches -c 1) and a call graph",
	.is_advice = true,
};
static const struct warning_kind unfinished_waits = {
	.name = "unfinished_waits",
	.remedy = "each counts only as a switch, in the other columns",
	.is_advice = true,
};
static const struct warning_kind lost_waits = {
	.name = "lost_waits",
	.remedy = "record with a larger buffer (-m)",
};

static void warn_of_records(struct warnings *warnings, const struct warning_kind *kind,
			    const struct record_count *records, const char *noun, const char *fate)
{
	if (records->count)
		warnings_add(warnings, kind,
			     "%" PRIu64 " %s%s %s; the first, of type %" PRIu32
			     ", is at offset %" PRIu64 "%s%s",
			     records->count, noun, text_plural(records->count), fate, records->type,
			     records->offset, records->part ? " of " : "", records->part ?: "");
}

// Adds the samples in some state to what the scanner counted.
static struct record_count with_samples(const struct statistics *statistics,
					enum sample_state state, struct record_count records)
{
	record_count_merge(&records, &statistics->samples.damaged[state]);
	return records;
}

static void warn_of_input(const struct explainer *explainer)
{
	const struct statistics *statistics = explainer->statistics;
	const struct catalog *catalog = &explainer->context->catalog;
	const struct scan_counts *counts = &statistics->records;
	struct warnings *warnings = explainer->warnings;
	const struct record_count damaged =
		with_samples(statistics, SAMPLE_USELESS, counts->damaged);
	const struct record_count oversized =
		with_samples(statistics, SAMPLE_OVERSIZED, counts->oversized);

	warn_of_records(warnings, &damaged_records, &damaged, "damaged record",
			"skipped, too short for the contents");
	warn_of_records(warnings, &damaged_records, &oversized, "damaged record",
			"so large as to hide later samples, which are lost");
	warn_of_records(warnings, &damaged_records, &counts->impossible, "damaged record",
			"of an impossible type skipped");
	warn_of_records(warnings, &damaged_samples, &statistics->samples.damaged[SAMPLE_CUT],
			"damaged sample", "counted without all of the stack");
	warn_of_records(
		warnings, &unsupported_samples, &statistics->samples.damaged[SAMPLE_UNSUPPORTED],
		"sample",
		"in an unsupported layout counted without the fields that it may have moved");
	warn_of_records(warnings, &unknown_events, &counts->without_event, "sample",
			"of an unknown event skipped");
	warn_of_records(warnings, &unknown_records, &counts->unknown, "record",
			"of unknown type skipped");
	if (counts->late_samples)
		warnings_add(warnings, &late_samples,
			     "%" PRIu64 " sample%s came later than perf's rounds allow for",
			     counts->late_samples, text_plural(counts->late_samples));
	if (counts->late_changes)
		warnings_add(warnings, &late_records,
			     "%" PRIu64
			     " record%s of a mapping, name or fork came later than perf's "
			     "rounds allow for",
			     counts->late_changes, text_plural(counts->late_changes));
	if (counts->has_incomplete_maps)
		warnings_add(warnings, &incomplete_maps,
			     "perf gave up reading the mappings of a process");
	if (counts->hardware_trace_size)
		warnings_add(warnings, &hardware_trace,
			     "%" PRIu64 " bytes of hardware trace were not decoded",
			     counts->hardware_trace_size);
	if (counts->deferred_without_chain)
		warnings_add(
			warnings, &deferred_chains,
			"%" PRIu64
			" sample%s without user frames: the deferred callchain was not recorded",
			counts->deferred_without_chain,
			text_plural(counts->deferred_without_chain));
	if (catalog->lacks_switch_ins)
		warnings_add(
			warnings, &no_switch_records,
			"the recording shows when tasks left the CPU, but not when they returned");
	if (counts->open_waits && catalog->switches != SWITCHES_NONE)
		warnings_add(warnings, &unfinished_waits,
			     "off_cpu leaves out %" PRIu64 " wait%s that outlasted the recording",
			     counts->open_waits, text_plural(counts->open_waits));
	if (counts->lost_waits)
		warnings_add(warnings, &lost_waits,
			     "off_cpu leaves out %" PRIu64 " wait%s during which records were lost",
			     counts->lost_waits, text_plural(counts->lost_waits));
	if (statistics->stacks.time_without_stack)
		warnings_add(warnings, &no_switch_samples,
			     "%.3f s of off-CPU time began at switches without a sample, and is "
			     "under [no stack]",
			     (double)statistics->stacks.time_without_stack / 1e9);
}

void explain_records(const struct explainer *explainer, struct conversion_report *report)
{
	const struct scan_counts *counts = &explainer->statistics->records;

	report->samples = explainer->statistics->stacks.samples;
	report->lost_waits = counts->lost_waits;
	explain_losses(explainer, report);
	warn_of_input(explainer);
}

struct error *explain_emptiness(const struct explainer *explainer, const char *early_end)
{
	const struct sum_context *context = explainer->context;
	const struct statistics *statistics = explainer->statistics;
	const struct scan_counts *counts = &statistics->records;
	struct record_count damaged = with_samples(statistics, SAMPLE_USELESS, counts->damaged);

	record_count_merge(&damaged, &counts->without_event);
	record_count_merge(&damaged, &counts->oversized);
	record_count_merge(&damaged, &counts->impossible);
	if (statistics->samples.rejects.count)
		return filter_error(&context->filter, &statistics->samples.rejects);
	if (context->recording->is_statistics)
		return error_new(
			"it is perf stat data, which has counts but no samples: use perf record");
	if (counts->hardware_trace_size)
		return error_new(
			"it has no samples, only a hardware trace: " HARDWARE_TRACE_REMEDY);
	if (early_end)
		return error_new("it has no samples: %s", early_end);
	if (damaged.count)
		return error_new(
			"it has no samples that can be read: it is damaged at offset %" PRIu64,
			damaged.offset);
	if (context->selection->events.count && statistics->has_summed)
		return error_new("it has no samples of the events that --event names");
	return error_new("it has no samples");
}
