// Samples that were never written: for lack of room, or because the kernel did not take them.
#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "reporting/explain.h"

enum {
	HARMLESS_THROTTLING_PERCENT = 1
};

static const struct warning_kind lost_samples = {
	.name = "lost_samples",
	.remedy = "record with a larger buffer (-m), a lower rate (-F) or a smaller stack dump",
};

#define LOST_OR_MISSED(how)                                                                     \
	{                                                                                       \
		.name = "lost_samples",                                                         \
		.remedy = "no buffer was seen to be full, so they may be ticks that the timer " \
			  "missed: record at a lower rate" how,                                 \
	}

static const struct warning_kind lost_or_missed = LOST_OR_MISSED("");
static const struct warning_kind lost_or_missed_without_periods =
	LOST_OR_MISSED(", with -F rather than -c");
static const struct warning_kind losses_of_run = {
	.name = "losses_of_run",
	.remedy = "each file counts only the losses that its own records tell of",
	.is_advice = true,
};
static const struct warning_kind unplaced_losses = {
	.name = "unplaced_losses",
	.remedy = "record with --sample-cpu and a larger buffer (-m)",
};

#define THROTTLED(advice)                                                          \
	{                                                                          \
		.name = "throttled", .is_advice = (advice),                        \
		.remedy = "record at a lower rate (-F, or a larger -c), or raise " \
			  "kernel.perf_event_max_sample_rate",                     \
	}

static const struct warning_kind throttled = THROTTLED(false), briefly_throttled = THROTTLED(true);

static double percent(uint64_t part, double whole)
{
	return 100.0 * (double)part / whole;
}

static bool has_clock_without_periods(const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->event_count; i++) {
		const struct event_info *event = &catalog->events[i];
		if (event->measure == MEASURE_CLOCK && !(event->attr->sample_type & SAMPLE_PERIOD))
			return true;
	}
	return false;
}

// perf's closing total repeats what LOST records have told of, and adds any losses that no record
// followed. But it is of the whole run, which --switch-output spreads over many files. And a recent
// kernel adds to it the ticks that a timer missed, though the next sample's period holds their
// time.
static void explain_lost_samples(const struct explainer *explainer,
				 struct conversion_report *report)
{
	const struct sum_context *context = explainer->context;
	const struct scan_counts *counts = &explainer->statistics->records;
	const uint64_t total = counts->lost_summed - MIN(counts->folded_ticks, counts->lost_summed);
	const bool is_total_own = !context->recording->is_one_of_several;
	const uint64_t lost = saturating_add(MAX(counts->lost_records, is_total_own ? total : 0),
					     counts->lost_by_hardware);
	const bool was_full = counts->lost_records || counts->lost_by_hardware;
	const struct warning_kind *kind = &lost_samples;

	if (!was_full && has_clock_without_periods(&context->catalog))
		kind = &lost_or_missed_without_periods;
	else if (!was_full && counts->folded_ticks)
		kind = &lost_or_missed;
	report->lost_samples = lost;
	report->folded_ticks = counts->folded_ticks;
	if (lost)
		warnings_add(explainer->warnings, kind,
			     "%" PRIu64
			     " sample%s (%.1f%%) lost while recording, and not in the profile",
			     lost, text_plural(lost),
			     percent(lost, (double)lost + (double)report->samples));
	// A buffer that is not written to again never gets its LOST record.
	if (context->catalog.switches != SWITCHES_NONE &&
	    (counts->has_loss_without_cpu || (is_total_own && total > counts->lost_records)))
		warnings_add(
			explainer->warnings, &unplaced_losses,
			"a task that changed CPUs while records were lost may have its running "
			"time in off_cpu");
	if (!is_total_own && total > counts->lost_records)
		warnings_add(explainer->warnings, &losses_of_run,
			     "perf's closing total of %" PRIu64
			     " lost samples is of all the files of --switch-output",
			     counts->lost_summed);
}

static void explain_throttling(const struct explainer *explainer, struct conversion_report *report)
{
	const struct scan_counts *counts = &explainer->statistics->records;
	const struct throttling *worst = &counts->throttling;
	const uint64_t duration = MAX(counts->duration, MAX(worst->time_off, 1));
	const double share = percent(worst->time_off, (double)duration);

	report->throttles = worst->times;
	report->throttled_nanos = worst->time_off;
	report->duration = duration;
	if (worst->times)
		warnings_add(explainer->warnings,
			     share < HARMLESS_THROTTLING_PERCENT ? &briefly_throttled : &throttled,
			     "the kernel throttled sampling %" PRIu64
			     " time%s, and a counter of %s was off for %.2f s of %.2f s (%.1f%%)",
			     worst->times, text_plural(worst->times),
			     explainer->context->catalog.events[worst->event].name,
			     (double)worst->time_off / 1e9, (double)duration / 1e9, share);
}

void explain_losses(const struct explainer *explainer, struct conversion_report *report)
{
	explain_lost_samples(explainer, report);
	explain_throttling(explainer, report);
}
