#include "reporting/explain.h"

void explain_all(const struct explainer *explainer, struct conversion_report *report)
{
	struct statistics *statistics = explainer->statistics;
	const struct event_totals_list *events = &statistics->events;

	explain_records(explainer, report);
	explain_stacks(explainer, report);
	explain_binaries(explainer, report);
	report->joined_samples = statistics->samples.joined;
	report->events =
		arena_copy(&report->arena, events->items, events->count * sizeof(*events->items));
	report->event_count = report->events ? events->count : 0;
	report->warnings =
		warnings_summarize(explainer->warnings, &report->arena, &report->warning_count);
	arena_adopt(&report->arena, &statistics->arena);
}
