#include "profile/profile.h"

#include <inttypes.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/text.h"

static void add_values(void *totals_at, const void *addends_at, size_t size)
{
	int64_t *totals = totals_at;
	const int64_t *addends = addends_at;

	for (size_t i = 0; i < size / sizeof(*totals); i++)
		totals[i] = saturating_add_signed(totals[i], addends[i]);
}

struct profile *profile_new(uint32_t column_count)
{
	AUTO(profile_free) struct profile *profile = memory_new(1, sizeof(*profile));
	if (!profile)
		return NULL;

	profile->column_count = column_count;
	profile->max_samples = MAX_PROFILE_VALUES / MAX(column_count, 1);
	profile->columns = arena_new(&profile->arena, column_count, sizeof(*profile->columns));
	profile->mappings.table.value_size = sizeof(*profile->mappings.value_type);
	profile->locations.table.value_size = sizeof(struct profile_location);
	profile->samples.value_size = column_count * sizeof(int64_t);
	profile->queued_samples =
		(struct interner_feed){ &profile->samples, .combine = add_values };
	profile_add_string(profile, "");
	profile->number_unit = profile_add_string(profile, "count");
	profile_add_labels(profile, NULL, 0);
	return profile->columns && !profile->failed ? TAKE(profile) : NULL;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	interner_release(&profile->strings);
	interner_release(&profile->mappings.table);
	interner_release(&profile->functions);
	interner_release(&profile->locations.table);
	interner_release(&profile->label_sets);
	interner_release(&profile->samples);
	interner_feed_release(&profile->queued_samples);
	free(profile->sample_key.items);
	arena_release(&profile->arena);
	free(profile);
}

static bool is_past_limit(const struct profile *profile)
{
	return profile->samples.count > profile->max_samples;
}

struct error *profile_check(const struct profile *profile)
{
	if (is_past_limit(profile))
		return error_limit(
			"the profile would pass the limit of %zu distinct stacks for its %" PRIu32
			" columns: shrink it with --event, --labels, --max-stack or a filter such "
			"as --time",
			profile->max_samples, profile->column_count);
	return profile->failed ? error_no_memory() : NULL;
}

bool profile_reserve(struct profile *profile, size_t samples, size_t locations)
{
	return interner_reserve(&profile->samples, samples) &&
	       interner_reserve(&profile->locations.table, locations);
}

static struct interned *add(struct profile *profile, struct interner *table, const void *key,
			    size_t key_size)
{
	struct interned *entry = profile->failed ? NULL : interner_add(table, key, key_size, NULL);

	profile->failed = !entry;
	return entry;
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	AUTO(free) char *escaped = NULL;
	struct interned *entry = interner_find(&profile->strings, text, strlen(text));

	if (entry) // the table holds only plain text, so this needs no escaping
		return entry->id;
	if (!text_is_plain(text))
		text = escaped = text_escape(text);
	if (!text) {
		profile->failed = true;
		return 0;
	}
	entry = add(profile, &profile->strings, text, strlen(text));
	return entry ? entry->id : 0;
}

uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping,
			     const struct profile_mapping_facts *facts)
{
	struct interned *entry = add(profile, &profile->mappings.table, mapping, sizeof(*mapping));
	if (!entry)
		return 0;

	struct profile_mapping_facts *known = INTERNER_VALUE(&profile->mappings, entry);
	known->main_rank = MAX(known->main_rank, facts->main_rank);
	known->has_functions |= facts->has_functions;
	known->has_filenames |= facts->has_filenames;
	known->has_line_numbers |= facts->has_line_numbers;
	known->has_inline_frames |= facts->has_inline_frames;
	return entry->id + 1;
}

uint32_t profile_add_function(struct profile *profile, const struct profile_function *function)
{
	struct interned *entry = add(profile, &profile->functions, function, sizeof(*function));

	return entry ? entry->id + 1 : 0;
}

// Finds or adds the entry for a location. Without a mapping, an address alone does not tell code
// apart, so the lines join the key.
static struct interned *add_place(struct profile *profile, const struct profile_location *location)
{
	const uint64_t place[] = { location->address, location->mapping };
	const size_t lines_size = location->line_count * sizeof(*location->lines);

	if (location->mapping || !lines_size)
		return add(profile, &profile->locations.table, place, sizeof(place));

	AUTO(free) char *key = memory_new_raw(sizeof(place) + lines_size, 1);
	if (!key) {
		profile->failed = true;
		return NULL;
	}
	memcpy(mempcpy(key, place, sizeof(place)), location->lines, lines_size);
	return add(profile, &profile->locations.table, key, sizeof(place) + lines_size);
}

void profile_prefetch_location(const struct profile *profile, uint64_t address, uint32_t mapping)
{
	const uint64_t place[] = { address, mapping };

	interner_prefetch_slot(&profile->locations.table, interner_hash(place, sizeof(place)));
}

uint32_t profile_add_location(struct profile *profile, const struct profile_location *location)
{
	size_t lines_size = location->line_count * sizeof(*location->lines);
	struct interned *entry = add_place(profile, location);
	if (!entry)
		return 0;

	struct profile_location *known = INTERNER_VALUE(&profile->locations, entry);
	if (!known->line_count) {
		*known = *location;
		known->lines = lines_size ? arena_copy(&profile->arena, location->lines, lines_size)
					  : NULL;
		if (lines_size && !known->lines) {
			known->line_count = 0;
			profile->failed = true;
		}
	}
	return entry->id + 1;
}

uint32_t profile_add_labels(struct profile *profile, const struct profile_label *labels,
			    size_t count)
{
	struct interned *entry =
		add(profile, &profile->label_sets, labels, count * sizeof(*labels));

	return entry ? entry->id : 0;
}

void profile_queue_sample(struct profile *profile, const struct profile_sample *sample)
{
	const size_t words = (size_t)sample->depth + 1;

	if (profile->failed || is_past_limit(profile) ||
	    !ARRAY_RESERVE(&profile->sample_key, words)) {
		profile->failed = true;
		return;
	}

	uint32_t *key = profile->sample_key.items;
	key[0] = sample->labels;
	if (sample->depth)
		memcpy(key + 1, sample->locations, sample->depth * sizeof(*key));

	int64_t *values = interner_feed_add(&profile->queued_samples, key, words * sizeof(*key));
	if (values && profile->column_count)
		memcpy(values, sample->values, profile->column_count * sizeof(*values));
}

void profile_flush_samples(struct profile *profile)
{
	interner_feed_flush(&profile->queued_samples);
	profile->failed |= profile->queued_samples.failed || is_past_limit(profile);
}

void profile_add_sample(struct profile *profile, const struct profile_sample *sample)
{
	profile_queue_sample(profile, sample);
	profile_flush_samples(profile);
}

void profile_take_samples(struct profile *profile, struct profile *part)
{
	profile->failed |= !interner_append(&profile->samples, &part->samples) || part->failed ||
			   is_past_limit(profile);
}

void profile_freeze(struct profile *profile)
{
	interner_freeze(&profile->strings);
	interner_freeze(&profile->mappings.table);
	interner_freeze(&profile->functions);
	interner_freeze(&profile->locations.table);
	interner_freeze(&profile->label_sets);
	interner_freeze(&profile->samples);
}

const char *profile_string(const struct profile *profile, uint32_t id)
{
	return profile->strings.items[id]->key;
}

const struct profile_mapping *profile_mapping(const struct profile *profile, uint32_t id)
{
	return interned_key(profile->mappings.table.items[id - 1]);
}

const struct profile_mapping_facts *profile_mapping_facts(const struct profile *profile,
							  uint32_t id)
{
	return INTERNER_AT(&profile->mappings, id - 1);
}

const struct profile_function *profile_function(const struct profile *profile, uint32_t id)
{
	return interned_key(profile->functions.items[id - 1]);
}

const struct profile_location *profile_location(const struct profile *profile, uint32_t id)
{
	return INTERNER_AT(&profile->locations, id - 1);
}

const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
					   size_t *count)
{
	const struct interned *entry = profile->label_sets.items[id];

	*count = entry->key_size / sizeof(struct profile_label);
	return interned_key(entry);
}

uint32_t profile_find_column(const struct profile *profile, const char *name)
{
	for (uint32_t i = 0; i < profile->column_count; i++)
		if (!strcmp(profile_string(profile, profile->columns[i].name), name))
			return i;
	return NO_SUCH_COLUMN;
}

struct profile_sample profile_sample(const struct profile *profile, size_t index)
{
	struct interned *entry = profile->samples.items[index];
	const uint32_t *key = interned_key(entry);

	return (struct profile_sample){
		.labels = key[0],
		.locations = key + 1,
		.depth = entry->key_size / (uint32_t)sizeof(*key) - 1,
		.values = interned_value(entry),
	};
}
