#include "profile/numbering.h"

#include <string.h>

#include "base/memory.h"

struct sorting {
	const struct profile *profile;
	const struct numbering *numbering;
};

static bool renumbering_init(struct renumbering *ids, size_t count, struct arena *arena)
{
	ids->written = arena_new(arena, count + 1, sizeof(uint32_t));
	ids->original = arena_new(arena, count + 1, sizeof(uint32_t));
	return ids->written && ids->original;
}

// Gives `id` the next number, unless it has one.
static void renumbering_use(struct renumbering *ids, uint32_t id)
{
	if (!id || ids->written[id])
		return;
	ids->written[id] = ++ids->last;
	ids->original[ids->last] = id;
}

static void renumbering_sort(struct renumbering *ids, size_t count,
			     int (*compare)(const void *, const void *, void *),
			     struct sorting *sorting)
{
	ids->last = (uint32_t)count;
	for (uint32_t id = 1; id <= ids->last; id++)
		ids->original[id] = id;
	qsort_r(ids->original + 1, count, sizeof(uint32_t), compare, sorting);
	for (uint32_t id = 1; id <= ids->last; id++)
		ids->written[ids->original[id]] = id;
}

static int compare_strings(const struct profile *profile, uint32_t a, uint32_t b)
{
	return a == b ? 0 : strcmp(profile_string(profile, a), profile_string(profile, b));
}

static int compare_mappings(const void *left, const void *right, void *context)
{
	const struct profile *profile = ((struct sorting *)context)->profile;
	uint32_t a_id = *(const uint32_t *)left, b_id = *(const uint32_t *)right;
	const struct profile_mapping *a = profile_mapping(profile, a_id);
	const struct profile_mapping *b = profile_mapping(profile, b_id);

	RETURN_IF_ORDERED(COMPARE(profile_mapping_facts(profile, b_id)->main_rank,
				  profile_mapping_facts(profile, a_id)->main_rank));
	RETURN_IF_ORDERED(compare_strings(profile, a->file, b->file));
	RETURN_IF_ORDERED(compare_strings(profile, a->build_id, b->build_id));
	RETURN_IF_ORDERED(COMPARE(a->start, b->start));
	RETURN_IF_ORDERED(COMPARE(a->limit, b->limit));
	RETURN_IF_ORDERED(COMPARE(a->offset, b->offset));
	return COMPARE(a->instance, b->instance);
}

static int compare_lines(const struct profile *profile, struct profile_line a_line,
			 struct profile_line b_line)
{
	const struct profile_function *a = profile_function(profile, a_line.function);
	const struct profile_function *b = profile_function(profile, b_line.function);

	RETURN_IF_ORDERED(compare_strings(profile, a->name, b->name));
	RETURN_IF_ORDERED(compare_strings(profile, a->system_name, b->system_name));
	RETURN_IF_ORDERED(compare_strings(profile, a->file, b->file));
	RETURN_IF_ORDERED(COMPARE(a->start_line, b->start_line));
	return COMPARE(a_line.line, b_line.line);
}

static int compare_locations(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const uint32_t *mapping_ids = sorting->numbering->mappings.written;
	const struct profile *profile = sorting->profile;
	const struct profile_location *a = profile_location(profile, *(const uint32_t *)left);
	const struct profile_location *b = profile_location(profile, *(const uint32_t *)right);

	RETURN_IF_ORDERED(COMPARE(mapping_ids[a->mapping], mapping_ids[b->mapping]));
	RETURN_IF_ORDERED(COMPARE(a->address, b->address));
	for (uint32_t i = 0; i < MIN(a->line_count, b->line_count); i++)
		RETURN_IF_ORDERED(compare_lines(profile, a->lines[i], b->lines[i]));
	return COMPARE(a->line_count, b->line_count);
}

static int compare_label_sets(const void *left, const void *right, void *context)
{
	const struct profile *profile = ((struct sorting *)context)->profile;
	size_t a_count, b_count;
	const struct profile_label *a = profile_labels(profile, *(const uint32_t *)left, &a_count);
	const struct profile_label *b = profile_labels(profile, *(const uint32_t *)right, &b_count);

	for (size_t i = 0; i < MIN(a_count, b_count); i++) {
		RETURN_IF_ORDERED(compare_strings(profile, a[i].key, b[i].key));
		RETURN_IF_ORDERED(compare_strings(profile, a[i].text, b[i].text));
		RETURN_IF_ORDERED(COMPARE(a[i].number, b[i].number));
	}
	return COMPARE(a_count, b_count);
}

// Stacks are compared from the root, so that neighbours share the most and compress well.
static int compare_samples(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const uint32_t *label_ids = sorting->numbering->label_sets.written;
	const struct sample_order *a = left, *b = right;

	for (uint32_t i = 1; i <= MIN(a->depth, b->depth); i++)
		RETURN_IF_ORDERED(COMPARE(a->stack[a->depth - i], b->stack[b->depth - i]));
	RETURN_IF_ORDERED(COMPARE(a->depth, b->depth));

	uint32_t a_labels = profile_sample(sorting->profile, a->index).labels;
	uint32_t b_labels = profile_sample(sorting->profile, b->index).labels;
	return COMPARE(label_ids[a_labels], label_ids[b_labels]);
}

static bool order_samples(struct numbering *numbering, struct sorting *sorting)
{
	size_t count = sorting->profile->samples.count;

	numbering->samples = arena_new(&numbering->arena, count, sizeof(*numbering->samples));
	if (!numbering->samples)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		struct profile_sample sample = profile_sample(sorting->profile, i);
		uint32_t *stack = arena_new(&numbering->arena, sample.depth, sizeof(*stack));
		if (!stack)
			return false;
		for (uint32_t j = 0; j < sample.depth; j++)
			stack[j] = numbering->locations.written[sample.locations[j]];
		numbering->samples[i] = (struct sample_order){ stack, sample.depth, i };
	}
	qsort_r(numbering->samples, count, sizeof(*numbering->samples), compare_samples, sorting);
	return true;
}

static void number_functions_by_first_use(struct numbering *numbering,
					  const struct profile *profile)
{
	for (uint32_t id = 1; id <= numbering->locations.last; id++) {
		const struct profile_location *location =
			profile_location(profile, numbering->locations.original[id]);
		for (uint32_t i = 0; i < location->line_count; i++)
			renumbering_use(&numbering->functions, location->lines[i].function);
	}
}

static void number_strings_by_first_use(struct numbering *numbering, const struct profile *profile)
{
	struct renumbering *strings = &numbering->strings;

	renumbering_use(strings, profile->number_unit);
	for (uint32_t i = 0; i < profile->column_count; i++) {
		renumbering_use(strings, profile->columns[i].name);
		renumbering_use(strings, profile->columns[i].unit);
	}
	for (uint32_t id = 1; id <= numbering->label_sets.last; id++) {
		size_t count;
		const struct profile_label *labels =
			profile_labels(profile, numbering->label_sets.original[id], &count);
		for (size_t i = 0; i < count; i++) {
			renumbering_use(strings, labels[i].key);
			renumbering_use(strings, labels[i].text);
		}
	}
	for (uint32_t id = 1; id <= numbering->mappings.last; id++) {
		const struct profile_mapping *mapping =
			profile_mapping(profile, numbering->mappings.original[id]);
		renumbering_use(strings, mapping->file);
		renumbering_use(strings, mapping->build_id);
	}
	for (uint32_t id = 1; id <= numbering->functions.last; id++) {
		const struct profile_function *function =
			profile_function(profile, numbering->functions.original[id]);
		renumbering_use(strings, function->name);
		renumbering_use(strings, function->system_name);
		renumbering_use(strings, function->file);
	}
}

bool numbering_build(struct numbering *numbering, const struct profile *profile)
{
	struct sorting sorting = { profile, numbering };
	struct arena *arena = &numbering->arena;

	if (!renumbering_init(&numbering->strings, profile->strings.count, arena) ||
	    !renumbering_init(&numbering->mappings, profile->mappings.count, arena) ||
	    !renumbering_init(&numbering->functions, profile->functions.count, arena) ||
	    !renumbering_init(&numbering->locations, profile->locations.count, arena) ||
	    !renumbering_init(&numbering->label_sets, profile->label_sets.count, arena))
		return false;

	renumbering_sort(&numbering->mappings, profile->mappings.count, compare_mappings, &sorting);
	renumbering_sort(&numbering->locations, profile->locations.count, compare_locations,
			 &sorting);
	renumbering_sort(&numbering->label_sets, profile->label_sets.count - 1, compare_label_sets,
			 &sorting);
	number_functions_by_first_use(numbering, profile);
	number_strings_by_first_use(numbering, profile);
	return order_samples(numbering, &sorting);
}

void numbering_release(struct numbering *numbering)
{
	arena_release(&numbering->arena);
}
