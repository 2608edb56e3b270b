#include "convert/assembly.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "convert/locations.h"

enum {
	STACKS_PREFETCHED = 16
};

struct assembler {
	const struct census *census;
	const struct conversion *conversion;
	struct profile *profile;
	struct column_plan plan;
	struct event_report *events; // by pair
	uint32_t roots[ROOT_COUNT];  // locations, once they are needed
	uint32_t *stack;
	int64_t *values;
};

static uint32_t root_location(struct assembler *assembler, enum stack_root root)
{
	static const char *const names[ROOT_COUNT] = {
		[ROOT_TRUNCATED] = "[truncated stack]",
		[ROOT_NO_STACK] = "[no stack]",
		[ROOT_KERNEL] = "[kernel]",
	};
	struct profile *profile = assembler->profile;

	if (!assembler->roots[root]) {
		struct profile_function function = { .name = profile_add_string(profile,
										names[root]) };
		struct profile_line line = { .function = profile_add_function(profile, &function) };
		struct profile_location location = { .line_count = 1, .lines = &line };
		assembler->roots[root] = profile_add_location(profile, &location);
	}
	return assembler->roots[root];
}

static uint32_t add_cgroup_path(const struct assembler *assembler, uint64_t id)
{
	const char **path =
		interned_value(interner_find(&assembler->conversion->cgroups, &id, sizeof(id)));
	char unknown[32];

	snprintf(unknown, sizeof(unknown), "[cgroup %" PRIu64 "]", id);
	return profile_add_string(assembler->profile, path && *path && **path ? *path : unknown);
}

static uint32_t add_labels(const struct assembler *assembler, const struct interned *entry)
{
	const struct string_list *fields = &assembler->conversion->converter->selection->fields;
	const struct sample_context *context = interned_key(entry);
	const size_t count = sample_context_label_count(entry);
	struct profile *profile = assembler->profile;
	struct profile_label labels[COUNT_OF(context->labels)];

	for (size_t i = 0; i < count; i++) {
		const struct raw_label *raw = &context->labels[i];
		const char *key = raw->kind < LABEL_FIRST_FIELD
					  ? label_name(raw->kind)
					  : fields->items[raw->kind - LABEL_FIRST_FIELD];

		labels[i] = (struct profile_label){ .key = profile_add_string(profile, key) };
		if (raw->is_text)
			labels[i].text = profile_add_string(profile, raw->text);
		else if (raw->kind == LABEL_CGROUP)
			labels[i].text = add_cgroup_path(assembler, (uint64_t)raw->number);
		else
			labels[i].number = raw->number;
	}
	return profile_add_labels(profile, labels, count);
}

static void fill_values(struct assembler *assembler, uint32_t event,
			const struct tally_value *value)
{
	const struct column_plan *plan = &assembler->plan;
	const uint32_t pair = event == NO_EVENT ? NO_COLUMN : plan->pair_of_event[event];
	int64_t *values = assembler->values;

	memset(values, 0, plan->count * sizeof(*values));
	if (pair != NO_COLUMN) {
		struct event_report *totals = &assembler->events[pair / 2];
		totals->samples += value->count;
		totals->period = saturating_add(totals->period, value->period);
		values[pair] = saturate_to_signed(value->count);
		values[pair + 1] = saturate_to_signed(value->period);
	}
	if (plan->off_cpu != NO_COLUMN)
		values[plan->off_cpu] = saturate_to_signed(value->off_cpu);
	if (plan->weight != NO_COLUMN)
		values[plan->weight] = saturate_to_signed(value->weight);
	for (uint32_t column = plan->first_sum; column < plan->count; column++)
		values[column] = value->sums[column - plan->first_sum];
}

static void add_samples(struct assembler *assembler, size_t index)
{
	struct tally *tally = assembler->census->tallies->items[index];
	const struct frame_use *uses = assembler->census->uses[index];
	const struct interner *contexts = &tally->labeller.contexts;
	AUTO(free) uint32_t *label_sets = memory_new(contexts->count, sizeof(*label_sets));

	for (size_t i = 0; label_sets && !assembler->profile->failed && i < tally->stacks.count;
	     i++) {
		struct interned *entry = tally->stacks.items[i];
		const struct tally_key *key = interned_key(entry);
		struct profile_sample sample = { assembler->stack, tally_key_depth(entry),
						 .values = assembler->values };

		if (i + STACKS_PREFETCHED < tally->stacks.count)
			interned_prefetch(tally->stacks.items[i + STACKS_PREFETCHED]);
		for (uint32_t j = 0; j < sample.depth; j++)
			assembler->stack[j] = uses[key->frames[j]].location;
		if (key->root)
			assembler->stack[sample.depth++] = root_location(assembler, key->root);
		if (!label_sets[key->context])
			label_sets[key->context] =
				add_labels(assembler, contexts->items[key->context]);
		sample.labels = label_sets[key->context];
		fill_values(assembler, key->event, interned_value(entry));
		profile_queue_sample(assembler->profile, &sample);
	}
	profile_flush_samples(assembler->profile);
	interner_release(&tally->stacks); // so that two copies of everything never exist
}

static void set_times(const struct assembler *assembler)
{
	const struct recording *recording = conversion_recording(assembler->conversion);
	const struct tally_list *tallies = assembler->census->tallies;
	struct profile *profile = assembler->profile;
	struct interval span = { 0 };

	for (size_t i = 0; i < tallies->count; i++) {
		interval_include_time(&span, tallies->items[i]->times.first);
		interval_include_time(&span, tallies->items[i]->times.last);
	}
	profile->duration_nanos = saturate_to_signed(span.last - span.first);
	profile->time_nanos = recording->modification_time;
	if (recording->wall_clock_time)
		profile->time_nanos = saturate_to_signed(
			recording->wall_clock_time +
			(span.first ? span.first - recording->wall_clock_reference : 0));
}

static void set_columns(const struct assembler *assembler, struct conversion_report *report)
{
	const struct column_plan *plan = &assembler->plan;
	struct profile *profile = assembler->profile;

	for (uint32_t i = 0; i < plan->count; i++) {
		profile->columns[i].name = profile_add_string(profile, plan->columns[i].name);
		profile->columns[i].unit = profile_add_string(profile, plan->columns[i].unit);
	}
	profile->default_column = plan->default_column;
	profile->period_column = plan->pair_count > 0;
	if (plan->pair_count && assembler->events[0].samples)
		profile->period = saturate_to_signed(assembler->events[0].period /
						     assembler->events[0].samples);

	for (size_t pair = 0; pair < plan->pair_count; pair++) {
		struct event_report *event = &assembler->events[pair];
		event->name = arena_strdup(&report->arena, plan->pair_names[pair]);
		event->is_cpu_measure = !pair && plan->measures_cpu;
		event->count_column = arena_strdup(&report->arena, plan->columns[2 * pair].name);
		event->period_column =
			arena_strdup(&report->arena, plan->columns[2 * pair + 1].name);
		profile->failed |= !event->name || !event->count_column || !event->period_column;
	}
	report->events = assembler->events;
	report->event_count = profile->failed ? 0 : plan->pair_count;
}

struct error *assemble_profile(struct census *census, struct conversion_report *report,
			       struct profile **ret)
{
	const struct conversion *conversion = census->conversion;
	SCOPED(arena_release) struct arena arena = { 0 };
	struct assembler assembler = { census, .conversion = conversion };

	if (!column_plan_build(&conversion->catalog, conversion->converter->selection, &arena,
			       &assembler.plan))
		return error_no_memory();

	AUTO(profile_free)
	struct profile *profile = assembler.profile = profile_new(assembler.plan.count);
	assembler.events =
		arena_new(&report->arena, assembler.plan.pair_count, sizeof(*assembler.events));
	assembler.stack =
		arena_new(&arena, conversion->unwind.max_depth + 1, sizeof(*assembler.stack));
	assembler.values = arena_new(&arena, assembler.plan.count, sizeof(*assembler.values));
	if (!profile || !assembler.events || !assembler.stack || !assembler.values)
		return error_no_memory();

	size_t stacks = 0, frames = 0; // at least as many as any one worker has met
	for (size_t i = 0; i < census->tallies->count; i++) {
		stacks = MAX(stacks, census->tallies->items[i]->stacks.count);
		frames = MAX(frames, census->tallies->items[i]->unwinder.frames.list.count);
	}
	if (!interner_reserve(&profile->samples, stacks + stacks / 2) ||
	    !interner_reserve(&profile->locations, frames + frames / 2))
		return error_no_memory();
	locations_add(census, profile);
	for (size_t i = 0; i < census->tallies->count; i++)
		add_samples(&assembler, i);
	set_times(&assembler);
	set_columns(&assembler, report);
	TRY(profile_check(profile));
	*ret = TAKE(profile);
	return NULL;
}
