#include "profile/merge.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "profile/fold_aslr.h"

struct merger {
	struct profile *sum; // its columns are nameless, and in order of arrival
	struct merged_columns columns;
	struct binary_homes homes;
	uint64_t profile_count;
	int64_t time_nanos, duration_nanos;
	struct error *failure; // after which the sum is of no use
};

struct merger *merger_new(void)
{
	return memory_new(1, sizeof(struct merger));
}

void merger_free(struct merger *merger)
{
	if (!merger)
		return;
	error_free(merger->failure);
	profile_free(merger->sum);
	merged_columns_release(&merger->columns);
	binary_homes_release(&merger->homes);
	free(merger);
}

static struct error *copy_into(struct profile *to, const struct profile *from,
			       const uint32_t *columns, const struct placement *placements)
{
	SCOPED(transfer_release)
	struct transfer transfer = { .from = from, .columns = columns, .placements = placements };

	transfer_aim(&transfer, to);
	transfer_all(&transfer);
	return profile_check(to);
}

// Makes the sum as wide as the columns are many, and moves its values to `positions`, if not NULL.
static struct error *reshape(struct merger *merger, const uint32_t *positions)
{
	uint32_t count = (uint32_t)merger->columns.count;
	AUTO(free) uint32_t *unmoved = memory_new(count, sizeof(*unmoved));
	if (!unmoved)
		return error_no_memory();

	bool is_same = merger->sum && merger->sum->column_count == count;
	for (uint32_t i = 0; i < count; i++) {
		unmoved[i] = i;
		is_same &= !positions || positions[i] == i;
	}
	if (is_same)
		return NULL;

	AUTO(profile_free) struct profile *sum = profile_new(count);
	if (!sum)
		return error_no_memory();
	if (merger->sum)
		TRY(copy_into(sum, merger->sum, positions ? positions : unmoved, NULL));
	profile_free(merger->sum);
	merger->sum = TAKE(sum);
	return NULL;
}

// Only a build ID proves that two recordings had the same code at an address. Run-time code is
// always kept apart, and a file without an ID wherever its names disagree.
static void keep_apart(const struct merger *merger, const struct profile *profile,
		       struct placement *placements)
{
	uint64_t shift = scatter(merger->profile_count);

	for (uint32_t id = 1; id <= profile->mappings.count; id++) {
		if (placements[id].instance)
			placements[id].instance += shift;
		else if (!profile_mapping(profile, id)->build_id)
			placements[id].rival_instance = shift;
	}
}

static struct error *add_samples(struct merger *merger, const struct profile *profile,
				 const struct merge_event *events, size_t event_count)
{
	AUTO(free)
	uint32_t *columns = merged_columns_match(&merger->columns, profile, events, event_count);
	AUTO(free) struct placement *placements = binary_homes_place(&merger->homes, profile);
	if (!columns || !placements)
		return error_no_memory();

	TRY(reshape(merger, NULL));
	keep_apart(merger, profile, placements);
	return copy_into(merger->sum, profile, columns, placements);
}

static struct error *repeat_failure(const struct merger *merger)
{
	return merger->failure ? error_copy(merger->failure) : NULL;
}

struct error *merger_add(struct merger *merger, const struct profile *profile,
			 const struct merge_event *events, size_t event_count)
{
	merger->failure = merger->failure ?: add_samples(merger, profile, events, event_count);
	TRY(repeat_failure(merger));

	// As in pprof's profile/merge.go: the earliest start, and the sum of the durations.
	if (profile->time_nanos &&
	    (!merger->time_nanos || profile->time_nanos < merger->time_nanos))
		merger->time_nanos = profile->time_nanos;
	merger->duration_nanos =
		saturating_add_signed(merger->duration_nanos, profile->duration_nanos);
	merger->profile_count++;
	return NULL;
}

struct error *merger_finish(struct merger *merger, struct profile **ret)
{
	TRY(repeat_failure(merger));

	AUTO(free) uint32_t *positions = merged_columns_order(&merger->columns);
	if (!positions)
		return error_no_memory();
	TRY(reshape(merger, positions));
	if (!merged_columns_name(&merger->columns, positions, merger->sum))
		return error_no_memory();
	merger->sum->time_nanos = merger->time_nanos;
	merger->sum->duration_nanos = merger->duration_nanos;
	*ret = TAKE(merger->sum);
	return NULL;
}
