#include "naming/assembly.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/memory.h"

enum {
	STACKS_PREFETCHED = 16
};

struct assembler {
	const struct naming_context *context;
	const struct source_set *set;
	struct profile *profile;
	struct column_plan plan;
	struct event_totals *events; // by pair
	uint32_t roots[ROOT_COUNT];  // locations, once they are needed
	uint32_t *stack;
	int64_t *values;
};

static const char *const root_names[ROOT_COUNT] = {
	[ROOT_TRUNCATED] = "[truncated stack]",
	[ROOT_NO_STACK] = "[no stack]",
	[ROOT_KERNEL] = "[kernel]",
	[ROOT_RANGE] = "[range]",
	[ROOT_BRANCH] = "[branch]",
};

enum stack_root assembly_root_of(const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = profile_location(profile, id);
	if (location->mapping || location->address || !location->line_count)
		return ROOT_NONE;

	const char *name =
		profile_string(profile, profile_function(profile, location->lines->function)->name);
	for (enum stack_root root = ROOT_NONE + 1; root < ROOT_COUNT; root++) {
		if (!strcmp(name, root_names[root]))
			return root;
	}
	return ROOT_NONE;
}

static uint32_t root_location(struct assembler *assembler, enum stack_root root)
{
	struct profile *profile = assembler->profile;

	if (!assembler->roots[root]) {
		struct profile_function function = { .name = profile_add_string(profile,
										root_names[root]) };
		struct profile_line line = { .function = profile_add_function(profile, &function) };
		struct profile_location location = { .line_count = 1, .lines = &line };
		assembler->roots[root] = profile_add_location(profile, &location);
	}
	return assembler->roots[root];
}

static uint32_t add_cgroup_path(const struct assembler *assembler, uint64_t id)
{
	const char **path = INTERNER_FIND(assembler->context->cgroups, id);
	char unknown[32];

	snprintf(unknown, sizeof(unknown), "[cgroup %" PRIu64 "]", id);
	return profile_add_string(assembler->profile, path && *path && **path ? *path : unknown);
}

static uint32_t add_labels(const struct assembler *assembler, const struct interned *entry)
{
	const struct string_list *fields = &assembler->context->selection->fields;
	const struct label_set *raw_set = label_set(entry);
	const size_t count = label_set_count(entry);
	struct profile *profile = assembler->profile;
	struct profile_label labels[COUNT_OF(raw_set->labels)];

	for (size_t i = 0; i < count; i++) {
		const struct raw_label *raw = &raw_set->labels[i];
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

static void fill_values(struct assembler *assembler, const struct tally *tally, uint32_t event,
			const struct tally_value *value)
{
	const struct column_plan *plan = &assembler->plan;
	const uint32_t pair = event == NO_EVENT ? NO_COLUMN : plan->pair_of_event[event];
	int64_t *values = assembler->values;

	memset(values, 0, plan->count * sizeof(*values));
	if (pair != NO_COLUMN) {
		struct event_totals *totals = &assembler->events[pair / 2];
		totals->samples += value->count;
		totals->period = saturating_add(totals->period, value->period);
		values[pair] = saturate_to_signed(value->count);
		values[pair + 1] = saturate_to_signed(value->period);
	}
	if (tally_is_plain(tally))
		return;
	if (plan->off_cpu != NO_COLUMN)
		values[plan->off_cpu] = saturate_to_signed(value->off_cpu);
	if (plan->weight != NO_COLUMN)
		values[plan->weight] = saturate_to_signed(value->weight);
	for (uint32_t column = plan->first_sum; column < plan->count; column++)
		values[column] = value->sums[column - plan->first_sum];
}

// Newest first, so that the tally shrinks as the profile grows, and two copies never exist.
static void add_samples(struct assembler *assembler, size_t index)
{
	struct tally *tally = assembler->set->tallies->items[index];
	const struct frame_use *uses = assembler->set->uses[index];
	const struct interner *raw_sets = &tally->labels.sets;
	struct interner *stacks = &tally->stacks;
	AUTO(free) uint32_t *label_sets = memory_new(raw_sets->count, sizeof(*label_sets));

	for (; label_sets && !assembler->profile->failed && stacks->count; interner_pop(stacks)) {
		struct interned *entry = stacks->items[stacks->count - 1];
		const struct tally_key *key = tally_key(entry);
		struct profile_sample sample = { assembler->stack, tally_depth(entry),
						 .values = assembler->values };

		if (stacks->count > STACKS_PREFETCHED)
			interned_prefetch(stacks->items[stacks->count - 1 - STACKS_PREFETCHED]);
		for (uint32_t j = 0; j < sample.depth; j++)
			assembler->stack[j] = uses[key->frames[j]].location;
		if (key->root)
			assembler->stack[sample.depth++] = root_location(assembler, key->root);
		if (!label_sets[key->labels])
			label_sets[key->labels] =
				add_labels(assembler, raw_sets->items[key->labels]);
		sample.labels = label_sets[key->labels];
		fill_values(assembler, tally, key->event, tally_value(entry));
		if (key->root == ROOT_RANGE || key->root == ROOT_BRANCH)
			assembler->values[0] = saturate_to_signed(tally_value(entry)->period);
		profile_queue_sample(assembler->profile, &sample);
	}
	assembler->profile->failed |= !label_sets;
	profile_flush_samples(assembler->profile);
	interner_release(stacks);
}

static void set_columns(const struct assembler *assembler, struct arena *arena)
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
		struct event_totals *event = &assembler->events[pair];
		event->name = arena_strdup(arena, plan->pair_names[pair]);
		event->is_cpu_measure = !pair && plan->measures_cpu;
		event->count_column = arena_strdup(arena, plan->columns[2 * pair].name);
		event->period_column = arena_strdup(arena, plan->columns[2 * pair + 1].name);
		profile->failed |= !event->name || !event->count_column || !event->period_column;
	}
}

// Tallies overlap, so the profile has between as many stacks as the largest and as many as all.
static bool reserve_room(struct profile *profile, const struct tally_list *tallies)
{
	size_t all_stacks = 0, most_stacks = 0, most_frames = 0;

	for (size_t i = 0; i < tallies->count; i++) {
		all_stacks += tallies->items[i]->stacks.count;
		most_stacks = MAX(most_stacks, tallies->items[i]->stacks.count);
		most_frames = MAX(most_frames, tallies->items[i]->frames.count);
	}
	return profile_reserve(profile, MIN(all_stacks, most_stacks + most_stacks / 2),
			       most_frames + most_frames / 2);
}

struct error *assemble_profile(const struct naming_context *context, struct source_set *set,
			       struct arena *arena, struct event_totals_list *events,
			       struct profile **ret)
{
	SCOPED(arena_release) struct arena scratch = { 0 };
	struct assembler assembler = { context, .set = set };
	const struct column_plan *plan = &assembler.plan;

	if (!column_plan_build(context->catalog, context->selection, &scratch, &assembler.plan))
		return error_no_memory();

	AUTO(profile_free) struct profile *profile = assembler.profile = profile_new(plan->count);
	events->items = assembler.events = memory_new(plan->pair_count, sizeof(*events->items));
	assembler.stack = arena_new(&scratch, context->max_depth + 1, sizeof(*assembler.stack));
	assembler.values = arena_new(&scratch, plan->count, sizeof(*assembler.values));
	if (!profile || !assembler.events || !assembler.stack || !assembler.values ||
	    !reserve_room(profile, set->tallies))
		return error_no_memory();

	TRY(locations_add(context, set, profile));
	for (size_t i = 0; i < set->tallies->count; i++)
		add_samples(&assembler, i);
	set_columns(&assembler, arena);
	TRY(profile_check(profile));
	events->count = events->capacity = plan->pair_count;
	*ret = TAKE(profile);
	return NULL;
}
