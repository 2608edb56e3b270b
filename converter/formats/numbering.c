#include "formats/numbering.h"

#include <stdatomic.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/radix_sort.h"

enum {
	SAMPLES_PER_BATCH = 4096,
	BUCKETS_FROM = 1 << 17, // samples; fewer are sorted faster all at once
	BUCKET_BITS = 8,
	BUCKETS = 1 << BUCKET_BITS,
};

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

// The main program comes first: profile.proto takes mapping[0] for the main binary.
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
	RETURN_IF_ORDERED(COMPARE(a_line.line, b_line.line));
	return COMPARE(a_line.column, b_line.column);
}

// For locations of one mapping.
static int compare_locations(const void *left, const void *right, void *context)
{
	const struct profile *profile = ((struct sorting *)context)->profile;
	const struct profile_location *a =
		profile_location(profile, (uint32_t)((const struct keyed *)left)->value);
	const struct profile_location *b =
		profile_location(profile, (uint32_t)((const struct keyed *)right)->value);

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

static int compare_samples(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const struct numbering *numbering = sorting->numbering;
	const uint32_t *location_ids = numbering->locations.written;
	const struct profile_sample a =
		profile_sample(sorting->profile, ((const struct keyed *)left)->value);
	const struct profile_sample b =
		profile_sample(sorting->profile, ((const struct keyed *)right)->value);

	RETURN_IF_ORDERED(COMPARE(a.depth, b.depth));
	for (uint32_t i = 0; i < a.depth; i++)
		RETURN_IF_ORDERED(
			COMPARE(location_ids[a.locations[i]], location_ids[b.locations[i]]));
	return COMPARE(numbering->label_sets.written[a.labels],
		       numbering->label_sets.written[b.labels]);
}

static uint64_t mix(uint64_t hash, uint32_t id)
{
	return scatter(hash + id);
}

// Comparing whole stacks is slow. Sorting by digests of ever longer runs from the root also brings
// together the stacks that share the most, which is what makes them compress well.
static uint64_t digest_of(const struct numbering *numbering, struct profile_sample sample)
{
	const uint32_t callers = sample.depth - MIN(sample.depth, 1);
	const struct {
		uint32_t frames;
		unsigned bits;
	} runs[] = {
		{ MIN(callers, 6), 8 }, { MIN(callers, 12), 10 }, { callers - MIN(callers, 2), 10 },
		{ callers, 12 },	{ sample.depth, 16 },
	};
	uint64_t digest = 0, hash = 0;
	uint32_t hashed = 0;

	for (size_t i = 0; i < COUNT_OF(runs); i++) {
		for (; hashed < runs[i].frames; hashed++)
			hash = mix(hash,
				   numbering->locations
					   .written[sample.locations[sample.depth - 1 - hashed]]);
		digest = digest << runs[i].bits | hash >> (64 - runs[i].bits);
	}
	return digest << 8 | (uint8_t)numbering->label_sets.written[sample.labels];
}

// Sorts by key, and where keys are equal by `compare`.
static bool sort_keyed(struct keyed *items, size_t count,
		       int (*compare)(const void *, const void *, void *), struct sorting *sorting)
{
	if (!radix_sort(items, count))
		return false;
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && items[end].key == items[first].key)
			end++;
		if (end - first > 1)
			qsort_r(items + first, end - first, sizeof(*items), compare, sorting);
	}
	return true;
}

// Many samples are first dealt into buckets by the top of their digests, since a radix sort needs a
// second copy of what it sorts. The order comes out the same.
struct sample_sorting {
	struct sorting *sorting;
	struct keyed *items; // a sample's digest and its index
	size_t starts[BUCKETS + 1];
	atomic_bool failed;
};

static void digest_samples(void *context, size_t batch)
{
	const struct sample_sorting *samples = context;
	const struct sorting *sorting = samples->sorting;
	const size_t end = MIN((batch + 1) * SAMPLES_PER_BATCH, sorting->profile->samples.count);

	for (size_t i = batch * SAMPLES_PER_BATCH; i < end; i++)
		samples->items[i] = (struct keyed){
			digest_of(sorting->numbering, profile_sample(sorting->profile, i)), i
		};
}

static size_t bucket_of(struct keyed item)
{
	return (size_t)(item.key >> (64 - BUCKET_BITS));
}

// In place: each swap takes one item to its bucket for good.
static void fill_buckets(struct sample_sorting *samples, size_t count)
{
	struct keyed *items = samples->items;
	size_t *starts = samples->starts, next[BUCKETS];

	for (size_t i = 0; i < count; i++)
		starts[bucket_of(items[i]) + 1]++;
	for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
		next[bucket] = starts[bucket];
		starts[bucket + 1] += starts[bucket];
	}
	for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
		while (next[bucket] < starts[bucket + 1]) {
			const size_t from = next[bucket], to = next[bucket_of(items[from])]++;
			const struct keyed displaced = items[to];
			items[to] = items[from];
			items[from] = displaced;
		}
	}
}

static void sort_bucket(void *context, size_t bucket)
{
	struct sample_sorting *samples = context;
	const size_t start = samples->starts[bucket], count = samples->starts[bucket + 1] - start;

	if (!sort_keyed(samples->items + start, count, compare_samples, samples->sorting))
		samples->failed = true;
}

static bool sort_samples(struct sample_sorting *samples, size_t count, struct pool *pool)
{
	if (count < BUCKETS_FROM)
		return sort_keyed(samples->items, count, compare_samples, samples->sorting);
	fill_buckets(samples, count);
	pool_for_each(pool, BUCKETS, sort_bucket, samples);
	return !samples->failed;
}

static bool order_samples(struct numbering *numbering, struct sorting *sorting, struct pool *pool)
{
	const size_t count = sorting->profile->samples.count;
	AUTO(free) struct keyed *items = memory_new_raw(count, sizeof(*items));
	struct sample_sorting samples = { .sorting = sorting, .items = items };
	if (!items)
		return false;

	pool_for_each(pool, (count + SAMPLES_PER_BATCH - 1) / SAMPLES_PER_BATCH, digest_samples,
		      &samples);
	if (!sort_samples(&samples, count, pool))
		return false;

	numbering->samples = arena_new(&numbering->arena, count, sizeof(*numbering->samples));
	for (size_t i = 0; numbering->samples && i < count; i++)
		numbering->samples[i] = (uint32_t)items[i].value;
	return numbering->samples;
}

// By mapping, then by address: as far as 64 bits go, by key.
static bool number_locations(struct numbering *numbering, struct sorting *sorting)
{
	enum {
		OFFSET_BITS = 32
	};
	const struct profile *profile = sorting->profile;
	const size_t count = profile->locations.count;
	AUTO(free) struct keyed *order = memory_new_raw(count, sizeof(*order));

	for (uint32_t id = 1; order && id <= count; id++) {
		const struct profile_location *location = profile_location(profile, id);
		uint64_t start =
			location->mapping ? profile_mapping(profile, location->mapping)->start : 0;
		uint64_t mapping = numbering->mappings.written[location->mapping];
		order[id - 1] = (struct keyed){
			mapping << OFFSET_BITS | MIN(location->address - start, UINT32_MAX), id
		};
	}
	if (!order || !sort_keyed(order, count, compare_locations, sorting))
		return false;
	for (size_t i = 0; i < count; i++)
		renumbering_use(&numbering->locations, (uint32_t)order[i].value);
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

bool numbering_build(struct numbering *numbering, const struct profile *profile, struct pool *pool)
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
	if (!number_locations(numbering, &sorting))
		return false;
	renumbering_sort(&numbering->label_sets, profile->label_sets.count - 1, compare_label_sets,
			 &sorting);
	number_functions_by_first_use(numbering, profile);
	number_strings_by_first_use(numbering, profile);
	return order_samples(numbering, &sorting, pool);
}

void numbering_release(struct numbering *numbering)
{
	arena_release(&numbering->arena);
}
