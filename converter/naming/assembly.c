#include "naming/assembly.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/memory.h"

enum {
	STACKS_PREFETCHED = 16,
	// Every shard looks at every stack, so more would gain little.
	MAX_SHARDS = 8,
	STACKS_PER_SHARD = 1 << 12, // at least
	STACKS_PER_ROUND = 1 << 14,
};

// Equal stacks have the same leaf. So threads can each sum those of some leaves, and share nothing.
struct shard {
	struct profile *samples;
	struct event_totals *events; // by pair
	uint32_t *stack;
	int64_t *values;
};

struct assembler {
	const struct naming_context *context;
	const struct source_set *set;
	struct profile *profile;
	struct column_plan plan;
	struct event_totals *events; // by pair
	uint32_t roots[ROOT_COUNT];  // locations
	struct shard shards[MAX_SHARDS];
	size_t shard_count;
	size_t tally, first_stack; // of this round, which takes those from there on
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

static uint32_t add_root(struct profile *profile, enum stack_root root)
{
	struct profile_function function = { .name = profile_add_string(profile,
									root_names[root]) };
	struct profile_line line = { .function = profile_add_function(profile, &function) };

	return profile_add_location(profile,
				    &(struct profile_location){ .line_count = 1, .lines = &line });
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

static void add_roots_and_labels(struct assembler *assembler)
{
	const struct source_set *set = assembler->set;

	for (enum stack_root root = ROOT_NONE + 1; root < ROOT_COUNT; root++)
		assembler->roots[root] =
			set->has_root[root] ? add_root(assembler->profile, root) : 0;
	for (size_t tally = 0; tally < set->tallies->count; tally++) {
		const struct interner *raw_sets = &set->tallies->items[tally]->labels.sets;
		uint32_t *ids = set->label_uses[tally];

		for (size_t i = 0; i < raw_sets->count; i++)
			ids[i] = ids[i] ? add_labels(assembler, raw_sets->items[i]) : 0;
	}
}

static void fill_values(const struct column_plan *plan, const struct shard *shard,
			const struct tally *tally, uint32_t event, const struct tally_value *value)
{
	const uint32_t pair = event == NO_EVENT ? NO_COLUMN : plan->pair_of_event[event];
	int64_t *values = shard->values;

	memset(values, 0, plan->count * sizeof(*values));
	if (pair != NO_COLUMN) {
		struct event_totals *totals = &shard->events[pair / 2];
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

static void fill_shard(void *context, size_t index)
{
	const struct assembler *assembler = context;
	const struct shard *shard = &assembler->shards[index];
	const struct tally *tally = assembler->set->tallies->items[assembler->tally];
	const struct frame_use *uses = assembler->set->uses[assembler->tally];
	const uint32_t *label_sets = assembler->set->label_uses[assembler->tally];
	const struct interner *stacks = &tally->stacks;

	for (size_t i = assembler->first_stack; i < stacks->count; i++) {
		struct interned *entry = stacks->items[i];
		const struct tally_key *key = tally_key(entry);
		struct profile_sample sample = { shard->stack, tally_depth(entry),
						 label_sets[key->labels], shard->values };
		const uint32_t leaf = sample.depth ? uses[key->frames[0]].location : 0;

		if (i + STACKS_PREFETCHED < stacks->count)
			interned_prefetch(stacks->items[i + STACKS_PREFETCHED]);
		if (leaf % assembler->shard_count != index)
			continue;
		for (uint32_t j = 0; j < sample.depth; j++)
			shard->stack[j] = uses[key->frames[j]].location;
		if (key->root)
			shard->stack[sample.depth++] = assembler->roots[key->root];
		fill_values(&assembler->plan, shard, tally, key->event, tally_value(entry));
		if (key->root == ROOT_RANGE || key->root == ROOT_BRANCH)
			shard->values[0] = saturate_to_signed(tally_value(entry)->period);
		profile_queue_sample(shard->samples, &sample);
	}
	profile_flush_samples(shard->samples);
}

static bool can_go_on(const struct assembler *assembler)
{
	size_t count = 0;

	for (size_t i = 0; i < assembler->shard_count; i++) {
		if (assembler->shards[i].samples->failed)
			return false;
		count += assembler->shards[i].samples->samples.count;
	}
	return !assembler->profile->failed && count <= assembler->profile->max_samples;
}

// Newest first, so that the tally shrinks as the profile grows, and two copies never exist.
static void add_samples(struct assembler *assembler, size_t index)
{
	struct interner *stacks = &assembler->set->tallies->items[index]->stacks;
	// A round may take the profile past its limit by no more than that limit.
	const size_t round = MIN(STACKS_PER_ROUND, assembler->profile->max_samples);

	assembler->tally = index;
	while (stacks->count && can_go_on(assembler)) {
		assembler->first_stack = stacks->count - MIN(stacks->count, round);
		pool_for_each(assembler->context->symbols.pool, assembler->shard_count, fill_shard,
			      assembler);
		while (stacks->count > assembler->first_stack)
			interner_pop(stacks);
	}
	interner_release(stacks);
}

static void gather_shards(struct assembler *assembler)
{
	for (size_t i = 0; i < assembler->shard_count; i++) {
		const struct shard *shard = &assembler->shards[i];

		profile_take_samples(assembler->profile, shard->samples);
		for (size_t pair = 0; pair < assembler->plan.pair_count; pair++) {
			struct event_totals *totals = &assembler->events[pair];
			totals->samples += shard->events[pair].samples;
			totals->period = saturating_add(totals->period, shard->events[pair].period);
		}
	}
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
static bool make_room(struct assembler *assembler, struct arena *scratch)
{
	const struct tally_list *tallies = assembler->set->tallies;
	const struct column_plan *plan = &assembler->plan;
	size_t all_stacks = 0, most_stacks = 0, most_frames = 0;

	for (size_t i = 0; i < tallies->count; i++) {
		all_stacks += tallies->items[i]->stacks.count;
		most_stacks = MAX(most_stacks, tallies->items[i]->stacks.count);
		most_frames = MAX(most_frames, tallies->items[i]->frames.count);
	}

	const size_t stacks = MIN(all_stacks, most_stacks + most_stacks / 2);
	const size_t threads = MIN(pool_threads(assembler->context->symbols.pool), MAX_SHARDS);
	assembler->shard_count = MIN(threads, stacks / STACKS_PER_SHARD + 1);
	for (size_t i = 0; i < assembler->shard_count; i++) {
		struct shard *shard = &assembler->shards[i];

		// The stack's spare room keeps what two threads write out of one cache line.
		shard->events = arena_new(scratch, plan->pair_count, sizeof(*shard->events));
		shard->values = arena_new(scratch, plan->count, sizeof(*shard->values));
		shard->stack =
			arena_new(scratch, assembler->context->max_depth + 1 + CACHE_LINE_SIZE,
				  sizeof(*shard->stack));
		shard->samples = profile_new(plan->count);
		if (!shard->events || !shard->values || !shard->stack || !shard->samples ||
		    !profile_reserve(shard->samples, stacks / assembler->shard_count, 0))
			return false;
	}
	return profile_reserve(assembler->profile, 0, most_frames + most_frames / 2);
}

static void assembler_release(struct assembler *assembler)
{
	for (size_t i = 0; i < assembler->shard_count; i++)
		profile_free(assembler->shards[i].samples);
}

struct error *assemble_profile(const struct naming_context *context, struct source_set *set,
			       struct arena *arena, struct event_totals_list *events,
			       struct profile **ret)
{
	SCOPED(arena_release) struct arena scratch = { 0 };
	SCOPED(assembler_release) struct assembler assembler = { context, .set = set };
	const struct column_plan *plan = &assembler.plan;

	if (!column_plan_build(context->catalog, context->selection, &scratch, &assembler.plan))
		return error_no_memory();

	AUTO(profile_free) struct profile *profile = assembler.profile = profile_new(plan->count);
	events->items = assembler.events = memory_new(plan->pair_count, sizeof(*events->items));
	if (!profile || !assembler.events || !make_room(&assembler, &scratch))
		return error_no_memory();

	TRY(locations_add(context, set, profile));
	add_roots_and_labels(&assembler);
	for (size_t i = 0; i < set->tallies->count; i++)
		add_samples(&assembler, i);
	gather_shards(&assembler);
	set_columns(&assembler, arena);
	TRY(profile_check(profile));
	events->count = events->capacity = plan->pair_count;
	*ret = TAKE(profile);
	return NULL;
}
