#include "events/columns.h"

struct planner {
	const struct catalog *catalog;
	struct column_plan *plan;
	struct arena *arena;
	const struct event_info **leaders; // the first event of each pair
	INTERNER_OF(unsigned) taken;	   // name -> the next number to try after it
	bool failed;
};

static bool measures_cpu(const struct event_info *info)
{
	return info->measure == MEASURE_CLOCK || info->measure == MEASURE_CYCLES;
}

static const struct event_info *find_primary(const struct catalog *catalog)
{
	const struct event_info *first = NULL;

	for (size_t i = 0; i < catalog->event_count; i++) {
		const struct event_info *info = &catalog->events[i];
		if (info->is_selected && measures_cpu(info))
			return info;
		if (info->is_selected && !first)
			first = info;
	}
	return first;
}

// A hybrid CPU has a variant of each event for each kind of core.
static bool are_variants(const struct event_name *a, const struct event_name *b)
{
	return *a->pmu && *b->pmu && strcmp(a->pmu, b->pmu) != 0 && !strcmp(a->base, b->base) &&
	       !strcmp(a->modifiers, b->modifiers);
}

static void assign_pair(struct planner *planner, const struct event_info *info)
{
	struct column_plan *plan = planner->plan;
	uint32_t pair = *info->parts.pmu ? 0 : plan->pair_count;

	while (pair < plan->pair_count &&
	       !are_variants(&planner->leaders[pair]->parts, &info->parts))
		pair++;
	if (pair == plan->pair_count) {
		planner->leaders[plan->pair_count++] = info;
		plan->pair_names[pair] = info->name;
	} else {
		plan->pair_names[pair] = info->parts.base;
	}
	plan->pair_of_event[info - planner->catalog->events] = 2 * pair;
}

// Takes `name`, or else the first of name_2, name_3... that is free.
static const char *take_name(struct planner *planner, const char *name)
{
	for (const char *candidate = name; candidate;) {
		bool is_free;
		if (!INTERNER_ADD_BYTES(&planner->taken, candidate, strlen(candidate), &is_free))
			break;
		if (is_free)
			return candidate;

		unsigned *uses = INTERNER_FIND_BYTES(&planner->taken, name, strlen(name));
		candidate = arena_format(planner->arena, "%s_%u", name, 2 + (*uses)++);
	}
	planner->failed = true;
	return "";
}

static uint32_t add_column(struct planner *planner, const char *name, const char *unit)
{
	planner->plan->columns[planner->plan->count] = (struct column){ name, unit };
	return planner->plan->count++;
}

// Modifiers are kept only to tell two events apart, so that profiles can be compared.
static const char *name_of_pair(struct planner *planner, uint32_t pair)
{
	const struct event_name *parts = &planner->leaders[pair]->parts;
	const char *name = parts->base;

	for (uint32_t other = 0; other < planner->plan->pair_count && *parts->modifiers; other++) {
		const struct event_name *rival = &planner->leaders[other]->parts;
		if (!strcmp(rival->base, parts->base) &&
		    strcmp(rival->modifiers, parts->modifiers) != 0) {
			name = arena_format(planner->arena, "%s_%s", parts->base, parts->modifiers);
			break;
		}
	}
	return take_name(planner, name ? identifier_from(name, planner->arena) : NULL);
}

static void add_pairs(struct planner *planner)
{
	bool has_cpu_column = false;

	for (uint32_t pair = 0; pair < planner->plan->pair_count; pair++) {
		enum event_measure measure = planner->leaders[pair]->measure;
		bool is_time = measure == MEASURE_CLOCK || measure == MEASURE_BLOCKED_TIME;
		bool is_cpu_column = measure == MEASURE_CLOCK && !has_cpu_column;
		const char *name = name_of_pair(planner, pair);
		const char *count_name =
			pair ? take_name(planner, arena_format(planner->arena, "%s_samples", name))
			     : "samples";

		add_column(planner, count_name, "count");
		add_column(planner, is_cpu_column ? "cpu" : name,
			   is_time ? "nanoseconds" : "count");
		has_cpu_column |= is_cpu_column;
	}
}

static void add_other_columns(struct planner *planner, const struct string_list *sums)
{
	const struct catalog *catalog = planner->catalog;
	struct column_plan *plan = planner->plan;

	if (catalog->switches != SWITCHES_NONE || catalog->has_blocked_time)
		plan->off_cpu = add_column(planner, "off_cpu", "nanoseconds");
	if (catalog->has_weights)
		plan->weight = add_column(planner, take_name(planner, "weight"), "count");
	if (sums->count)
		plan->first_sum = plan->count;
	for (size_t i = 0; i < sums->count; i++)
		add_column(planner,
			   take_name(planner, identifier_from(sums->items[i], planner->arena)),
			   "count");
}

bool column_plan_build(const struct catalog *catalog, const struct selection *selection,
		       struct arena *arena, struct column_plan *ret)
{
	const size_t events = catalog->event_count;
	const struct event_info *primary = find_primary(catalog);
	struct planner planner = {
		.catalog = catalog,
		.plan = ret,
		.arena = arena,
		.leaders = arena_new(arena, events, sizeof(const struct event_info *)),
	};

	*ret = (struct column_plan){
		.columns = arena_new(arena, 2 * events + 2 + selection->sums.count,
				     sizeof(struct column)),
		.pair_of_event = arena_new(arena, events, sizeof(uint32_t)),
		.pair_names = arena_new(arena, events, sizeof(const char *)),
		.off_cpu = NO_COLUMN,
		.weight = NO_COLUMN,
		.first_sum = NO_COLUMN,
	};
	if (!planner.leaders || !ret->columns || !ret->pair_of_event || !ret->pair_names)
		return false;

	if (primary)
		assign_pair(&planner, primary);
	for (size_t i = 0; i < events; i++) {
		if (!catalog->events[i].is_selected)
			ret->pair_of_event[i] = NO_COLUMN;
		else if (&catalog->events[i] != primary)
			assign_pair(&planner, &catalog->events[i]);
	}
	// These are reserved, so that they mean the same in every profile.
	take_name(&planner, "samples");
	take_name(&planner, "cpu");
	take_name(&planner, "off_cpu");
	add_pairs(&planner);
	add_other_columns(&planner, &selection->sums);

	ret->measures_cpu = primary && measures_cpu(primary);
	bool prefers_off_cpu = ret->off_cpu != NO_COLUMN && !ret->measures_cpu;
	ret->default_column = prefers_off_cpu ? ret->off_cpu : primary != NULL;
	interner_release(&planner.taken.table);
	return !planner.failed;
}
