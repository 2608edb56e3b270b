#include <inttypes.h>
#include <stdio.h>

#include "reporting/explain.h"

enum {
	LARGEST_DUMP = 65528
};

static const struct warning_kind small_dump = { .name = "small_stack_dump", .is_advice = true };

void explain_cut_dumps(const struct explainer *explainer)
{
	const struct stack_counts *stacks = &explainer->statistics->stacks;
	const struct recording *recording = explainer->context->recording;
	struct warnings *warnings = explainer->warnings;
	char share[SHARE_TEXT_SIZE], size[SHARE_TEXT_SIZE];
	char remedy[SHARE_TEXT_SIZE] = "frame pointers (-g), as no dump is larger";
	const uint64_t count = stacks->ends[UNWIND_DUMP_EXHAUSTED];
	uint32_t dump = 0;

	if (!count)
		return;
	for (size_t i = 0; i < recording->events.count; i++)
		dump = MAX(dump, recording->events.items[i]->attr.stack_dump_size);
	snprintf(size, sizeof(size), dump % 1024 ? "%u-byte" : "%u KB",
		 dump % 1024 ? dump : dump / 1024);
	if (dump < LARGEST_DUMP)
		snprintf(remedy, sizeof(remedy), "--call-graph dwarf,%u",
			 MIN(MAX(2 * dump, 1024), LARGEST_DUMP));
	warnings_add(warnings, &small_dump,
		     "%s ran past the %s dump: record with %s (%" PRIu64 " of %" PRIu64
		     " were cut)",
		     share_of_stacks(count, stacks->samples, share), size, remedy, count,
		     stacks->samples);
}
