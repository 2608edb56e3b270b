#include "profile/merge_columns.h"

#include <string.h>

#include "base/memory.h"
#include "events/event_name.h"

enum column_role {
	EVENT_COUNT, // always followed by its period
	EVENT_PERIOD,
	OTHER_COLUMN,
};

// The strings are in `texts`, so equal ones are equal pointers.
struct merged_column {
	enum column_role role;
	const char *event; // as first recorded
	const char *name;  // for an event, the NAME of its columns when it is not the primary one
	const char *unit;
	bool was_primary, was_cpu_measure, was_clock, was_default;
	bool was_not_clock; // some profile had it under a name other than `cpu`
	bool is_taken;	    // by the profile being matched
	int64_t period;
};

enum {
	UNMATCHED = UINT32_MAX
};

struct matcher {
	struct merged_columns *columns;
	const struct profile *profile;
	uint32_t *matches; // by column of the profile
};

// One event of the profile being matched.
struct event_columns {
	uint32_t count, period;
	struct merged_column wanted;
};

// What the period column of a clock would be called, had it not been the first: cpu_clock, say.
static const char *clock_name(struct interner *texts, const char *event)
{
	SCOPED(arena_release) struct arena arena = { 0 };
	struct event_name parts;
	const char *name = event_name_split(event, false, &arena, &parts)
				   ? identifier_from(parts.base, &arena)
				   : NULL;

	return name ? interner_string(texts, name) : NULL;
}

static const char *unit_of(struct matcher *matcher, uint32_t column)
{
	const struct profile *profile = matcher->profile;

	return interner_string(&matcher->columns->texts,
			       profile_string(profile, profile->columns[column].unit));
}

static bool describe_event(struct matcher *matcher, const struct merge_event *event,
			   struct event_columns *ret)
{
	struct interner *texts = &matcher->columns->texts;
	bool is_clock = !strcmp(event->period_column, "cpu");

	ret->wanted = (struct merged_column){
		.role = EVENT_PERIOD,
		.event = interner_string(texts, event->name),
		.name = is_clock ? clock_name(texts, event->name)
				 : interner_string(texts, event->period_column),
		.unit = unit_of(matcher, ret->period),
		.was_primary = !strcmp(event->count_column, "samples"),
		.was_cpu_measure = event->is_cpu_measure,
		.was_clock = is_clock,
	};
	return ret->wanted.event && ret->wanted.name && ret->wanted.unit;
}

// A column not yet taken, for the very same event or else one of the same name.
static uint32_t find_match(const struct merged_columns *columns, const struct merged_column *wanted,
			   bool same_event)
{
	for (uint32_t i = 0; i < columns->count; i++) {
		const struct merged_column *column = &columns->items[i];
		if (!column->is_taken && column->role == wanted->role &&
		    column->unit == wanted->unit &&
		    (same_event ? column->event == wanted->event : column->name == wanted->name))
			return i;
	}
	return UNMATCHED;
}

static uint32_t find_or_add(struct merged_columns *columns, const struct merged_column *wanted)
{
	uint32_t match = find_match(columns, wanted, false);
	struct merged_column count = { .role = EVENT_COUNT, .name = wanted->name, .unit = "count" };

	if (match != UNMATCHED)
		return match;
	if ((wanted->role == EVENT_PERIOD && !ARRAY_PUSH(columns, count)) ||
	    !ARRAY_PUSH(columns, *wanted))
		return UNMATCHED;
	return (uint32_t)columns->count - 1;
}

static struct merged_column *take(struct matcher *matcher, uint32_t own, uint32_t merged)
{
	struct merged_column *column = &matcher->columns->items[merged];

	matcher->matches[own] = merged;
	column->is_taken = true;
	column->was_default |= own == matcher->profile->default_column;
	if (own == matcher->profile->period_column)
		column->period = MAX(column->period, matcher->profile->period);
	return column;
}

static bool match_event(struct matcher *matcher, const struct merge_event *event, bool same_event)
{
	struct event_columns own = {
		.count = profile_find_column(matcher->profile, event->count_column),
		.period = profile_find_column(matcher->profile, event->period_column)
	};

	if (own.count == NO_SUCH_COLUMN || own.period == NO_SUCH_COLUMN ||
	    matcher->matches[own.period] != UNMATCHED)
		return true;
	if (!describe_event(matcher, event, &own))
		return false;

	uint32_t match = same_event ? find_match(matcher->columns, &own.wanted, true)
				    : find_or_add(matcher->columns, &own.wanted);
	if (match == UNMATCHED)
		return same_event;
	take(matcher, own.count, match - 1);

	struct merged_column *period = take(matcher, own.period, match);
	period->was_primary |= own.wanted.was_primary;
	period->was_cpu_measure |= own.wanted.was_cpu_measure;
	period->was_clock |= own.wanted.was_clock;
	period->was_not_clock |= !own.wanted.was_clock;
	return true;
}

static bool match_other(struct matcher *matcher, uint32_t own)
{
	const char *name = profile_string(matcher->profile, matcher->profile->columns[own].name);
	struct merged_column wanted = { .role = OTHER_COLUMN,
					.name = interner_string(&matcher->columns->texts, name),
					.unit = unit_of(matcher, own) };
	uint32_t match =
		wanted.name && wanted.unit ? find_or_add(matcher->columns, &wanted) : UNMATCHED;

	return match != UNMATCHED && take(matcher, own, match);
}

uint32_t *merged_columns_match(struct merged_columns *columns, const struct profile *profile,
			       const struct merge_event *events, size_t event_count)
{
	AUTO(free) uint32_t *matches = memory_new(profile->column_count, sizeof(*matches));
	struct matcher matcher = { columns, profile, matches };
	bool ok = true;

	if (!matches)
		return NULL;
	for (uint32_t i = 0; i < profile->column_count; i++)
		matches[i] = UNMATCHED;
	for (size_t i = 0; i < columns->count; i++)
		columns->items[i].is_taken = false;

	// Exact names go first, so that cycles:k cannot take the place of cycles:u.
	for (size_t i = 0; ok && i < event_count; i++)
		ok = match_event(&matcher, &events[i], true);
	for (size_t i = 0; ok && i < event_count; i++)
		ok = match_event(&matcher, &events[i], false);
	for (uint32_t i = 0; ok && i < profile->column_count; i++)
		ok = matches[i] != UNMATCHED || match_other(&matcher, i);
	return ok ? TAKE(matches) : NULL;
}

static bool was_cpu_measure(const struct merged_column *column)
{
	return column->was_cpu_measure;
}

static bool was_primary(const struct merged_column *column)
{
	return column->was_primary;
}

static bool was_clock(const struct merged_column *column)
{
	return column->was_clock;
}

static bool was_default_without_event(const struct merged_column *column)
{
	return column->was_default && column->role == OTHER_COLUMN;
}

static uint32_t find_first(const struct merged_columns *columns,
			   bool (*holds)(const struct merged_column *))
{
	for (uint32_t i = 0; i < columns->count; i++)
		if (holds(&columns->items[i]))
			return i;
	return UNMATCHED;
}

// Its period column, by the rule for a single recording.
static uint32_t find_primary(const struct merged_columns *columns)
{
	uint32_t primary = find_first(columns, was_cpu_measure);

	return primary != UNMATCHED ? primary : find_first(columns, was_primary);
}

uint32_t *merged_columns_order(const struct merged_columns *columns)
{
	uint32_t *positions = memory_new(columns->count, sizeof(*positions));
	uint32_t primary = find_primary(columns), next = 0;

	for (int rank = 0; positions && rank < 3; rank++) {
		for (uint32_t i = 0; i < columns->count; i++) {
			bool is_primary = i == primary || i + 1 == primary;
			int event_rank = is_primary ? 0 : 1;
			if (rank == (columns->items[i].role == OTHER_COLUMN ? 2 : event_rank))
				positions[i] = next++;
		}
	}
	return positions;
}

// NAME followed by `suffix`, with a number between them if that is taken. 0 when memory ran out.
static uint32_t add_unique_name(struct profile *sum, struct interner *taken, const char *name,
				const char *suffix)
{
	for (unsigned attempt = 1;; attempt++) {
		AUTO(free)
		char *text = attempt == 1 ? memory_format("%s%s", name, suffix)
					  : memory_format("%s_%u%s", name, attempt, suffix);
		bool added;
		if (!text || !interner_add(taken, text, strlen(text), &added))
			return 0;
		if (added)
			return profile_add_string(sum, text);
	}
}

bool merged_columns_name(const struct merged_columns *columns, const uint32_t *positions,
			 struct profile *sum)
{
	SCOPED(interner_release) struct interner taken = { 0 };
	uint32_t primary = find_primary(columns), first_clock = find_first(columns, was_clock);

	if (primary != UNMATCHED && columns->items[primary].was_clock)
		first_clock = primary;
	for (uint32_t i = 0; i < columns->count; i++) {
		const struct merged_column *column = &columns->items[i];
		struct profile_column *named = &sum->columns[positions[i]];

		if (i + 1 == primary || i == first_clock)
			named->name = add_unique_name(sum, &taken,
						      i == first_clock ? "cpu" : "samples", "");
		else
			named->name =
				add_unique_name(sum, &taken, column->name,
						column->role == EVENT_COUNT ? "_samples" : "");
		named->unit = profile_add_string(sum, column->unit);
		named->stands_for_cpu = column->was_clock && !column->was_not_clock;
		if (!named->name)
			return false;
	}
	if (primary != UNMATCHED) {
		sum->default_column = sum->period_column = positions[primary];
		sum->period = columns->items[primary].period;
	}
	// Off-CPU time is the default where nothing measures time on the CPU.
	uint32_t other = find_first(columns, was_default_without_event);
	if (other != UNMATCHED && find_first(columns, was_cpu_measure) == UNMATCHED)
		sum->default_column = positions[other];
	return !sum->failed;
}

void merged_columns_release(struct merged_columns *columns)
{
	free(columns->items);
	interner_release(&columns->texts);
}
