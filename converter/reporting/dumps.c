// Advice for stacks that ran past their dump, and that joining could not complete.
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "reporting/explain.h"
#include "reporting/remedies.h"

enum {
	// So the second event adds about 40% to a recording with the usual dump.
	SAMPLES_PER_DEEP_SAMPLE = 20,
	LOWEST_DEEP_FREQUENCY = 49,
	REMEDY_SIZE = 320,
};

static const struct warning_kind small_dump = { .name = "small_stack_dump", .is_advice = true };

// 0 if it is unknown.
static uint64_t frequency_of(const struct event_info *info)
{
	const uint64_t rate = info->attr->period_or_frequency;

	if (info->attr->has_frequency)
		return rate;
	return info->measure == MEASURE_CLOCK && rate ? NANOSECONDS_PER_SECOND / rate : 0;
}

// A timer would miss the stacks of a rare event, and would save little beside a slow one.
static bool gains_from_deep_event(const struct event_info *info)
{
	const uint64_t frequency = frequency_of(info);

	return (info->measure == MEASURE_CLOCK || info->measure == MEASURE_CYCLES) &&
	       (!frequency || frequency >= 4 * (uint64_t)LOWEST_DEEP_FREQUENCY);
}

static void suggest_deep_event(const struct event_info *info, char remedy[REMEDY_SIZE])
{
	const struct attr *attr = info->attr;
	const char *modifier = attr->exclude_kernel ? "u" : "";

	snprintf(remedy, REMEDY_SIZE,
		 "add a slow event with the largest dump, whose stacks complete the others: "
		 "perf record %s-e %s/%s=%" PRIu64 ",call-graph=dwarf,stack-size=%" PRIu32 "/%s "
		 "-e cpu-clock/freq=%" PRIu64
		 ",call-graph=dwarf,stack-size=%d,name=deep/%s COMMAND",
		 attr->use_clock_id && attr->clock_id == CLOCK_MONOTONIC ? "-k mono " : "",
		 info->measure == MEASURE_CLOCK ? "cpu-clock" : "cycles",
		 attr->has_frequency ? "freq" : "period", attr->period_or_frequency,
		 attr->stack_dump_size, modifier,
		 MAX(frequency_of(info) / SAMPLES_PER_DEEP_SAMPLE, LOWEST_DEEP_FREQUENCY),
		 LARGEST_DUMP, modifier);
}

// Whether the largest dump does little better than the others.
static bool outgrows_every_dump(const struct statistics *statistics)
{
	const struct dump_counts *dumps = &statistics->samples.dumps;
	const double cut = (double)statistics->stacks.ends[UNWIND_DUMP_EXHAUSTED] /
			   (double)statistics->stacks.samples;

	return !dumps->first_cut_event ||
	       (dumps->cut_at_largest &&
		2 * (double)dumps->cut_at_largest >= cut * (double)dumps->at_largest);
}

void explain_cut_dumps(const struct explainer *explainer)
{
	const struct statistics *statistics = explainer->statistics;
	const struct dump_counts *dumps = &statistics->samples.dumps;
	const uint64_t count = statistics->stacks.ends[UNWIND_DUMP_EXHAUSTED];
	char share[SHARE_TEXT_SIZE], size[SHARE_TEXT_SIZE];
	char remedy[REMEDY_SIZE] = "no dump is larger";
	uint32_t dump = LARGEST_DUMP;

	if (!count)
		return;
	if (!outgrows_every_dump(statistics)) {
		const struct event_info *info =
			&explainer->context->catalog.events[dumps->first_cut_event - 1];

		dump = info->attr->stack_dump_size;
		if (gains_from_deep_event(info) && !dumps->at_largest &&
		    joins_stacks(explainer->context))
			suggest_deep_event(info, remedy);
		else
			snprintf(remedy, sizeof(remedy),
				 "record that event with --call-graph dwarf,%d", LARGEST_DUMP);
	} else if (remedy_can_use_chains(statistics, explainer->context->unwind.kernel_arch)) {
		snprintf(remedy, sizeof(remedy),
			 "as no dump is larger, build with -fno-omit-frame-pointer and record with "
			 "-g");
	}
	snprintf(size, sizeof(size), dump % 1024 ? "%u-byte" : "%u KB",
		 dump % 1024 ? dump : dump / 1024);
	warnings_add(explainer->warnings, &small_dump,
		     "%s (%" PRIu64 " of %" PRIu64 ") ran past the %s dump: %s",
		     share_of_stacks(count, statistics->stacks.samples, share), count,
		     statistics->stacks.samples, size, remedy);
}
