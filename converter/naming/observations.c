#include "naming/observations.h"

#include "base/memory.h"
#include "naming/assembly.h"

struct observer {
	const struct naming_context *context;
	const struct chosen_binary *chosen;
	const struct profile *profile;
	const struct mapping **mappings; // by the profile's id: those of the chosen binary
};

static uint64_t address_of(const struct observer *observer, uint32_t id)
{
	const struct profile_location *location = profile_location(observer->profile, id);
	const struct mapping *mapping = observer->mappings[location->mapping];
	struct elf_addr address = { location->address - observer->chosen->kernel_bias };

	if (!mapping)
		return OUTSIDE;
	return observer->chosen->is_kernel ||
			       binary_locate(observer->chosen->binary,
					     mapping_file_offset(
						     mapping, (struct vaddr){ location->address }),
					     &address)
		       ? address.value
		       : OUTSIDE;
}

// The first two columns are the count and the period of the primary event. With `perf record -F`,
// periods vary.
static uint64_t weight_of(const struct profile *profile, struct profile_sample sample)
{
	const double samples = profile->period > 0
				       ? (double)sample.values[1] / (double)profile->period
				       : (double)sample.values[0];

	return (uint64_t)MIN(samples * AVERAGE_WEIGHT, (double)INT64_MAX);
}

// Its address is OUTSIDE if it is of no use.
static struct observation observe(const struct observer *observer, struct profile_sample sample)
{
	struct observation seen = { sample.labels, .address = OUTSIDE, .other = OUTSIDE };

	if (!sample.depth || sample.values[0] <= 0)
		return seen;

	const enum stack_root root =
		assembly_root_of(observer->profile, sample.locations[sample.depth - 1]);
	seen.kind = root == ROOT_RANGE	  ? OBSERVED_RANGE
		    : root == ROOT_BRANCH ? OBSERVED_BRANCH
					  : OBSERVED_SAMPLE;
	seen.count = (uint64_t)sample.values[0];
	seen.weight = seen.kind ? seen.count : weight_of(observer->profile, sample);
	seen.address = address_of(observer, sample.locations[0]);
	// Callers matter only at a function's start, where frame pointers pass them over.
	if (sample.depth > 1 && (seen.kind || observer->context->catalog->has_dumps))
		seen.other = address_of(observer, sample.locations[1]);
	return seen;
}

static int compare_observations(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;

	return a->labels != b->labels ? COMPARE(a->labels, b->labels)
				      : COMPARE(a->address, b->address);
}

static void keep_the_better_kind(struct observations *list)
{
	bool has_ranges = false;
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++)
		has_ranges |= list->items[i].kind == OBSERVED_RANGE;
	for (size_t i = 0; i < list->count; i++) {
		if ((list->items[i].kind != OBSERVED_SAMPLE) == has_ranges)
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
}

bool observations_gather(const struct naming_context *context, const struct source_set *set,
			 const struct chosen_binary *chosen, const struct profile *profile,
			 struct observations *ret)
{
	AUTO(free)
	const struct mapping **mappings =
		memory_new(profile->mappings.count + 1, sizeof(const struct mapping *));
	const struct observer observer = { context, chosen, profile, mappings };
	if (!mappings)
		return false;

	for (size_t i = 0; i < set->mappings.count; i++) {
		const struct used_mapping *used = INTERNER_AT(&set->mappings, i);
		if (used->profile_id && chosen_binary_has(chosen, used->mapping))
			mappings[used->profile_id] = used->mapping;
	}
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct observation seen = observe(&observer, profile_sample(profile, i));
		if (seen.address != OUTSIDE && !ARRAY_PUSH(ret, seen))
			return false;
	}
	keep_the_better_kind(ret);
	array_sort(ret->items, ret->count, sizeof(*ret->items), compare_observations);
	return true;
}
