#include "profile/fold_aslr.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

// The same bytes of the same binary. Only without a build ID does the path count.
struct home_key {
	uint64_t offset, size;
	uint32_t name; // in `texts`
	uint32_t is_build_id;
};

struct candidate {
	struct binary_home home;
	uint32_t mapping;
};

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->home.start != b->home.start)
		return COMPARE(a->home.start, b->home.start);
	return strcmp(a->home.file, b->home.file);
}

// Anonymous memory and run-time code hold something else in each process.
static bool is_binary(const struct profile_mapping *mapping, const char *file)
{
	return !mapping->instance &&
	       (mapping->build_id || (file[0] == '/' && !text_starts_with(file, "//")));
}

static const struct binary_home *find_home(struct binary_homes *homes,
					   const struct profile *profile,
					   const struct candidate *candidate)
{
	const struct profile_mapping *mapping = profile_mapping(profile, candidate->mapping);
	if (!is_binary(mapping, candidate->home.file))
		return &candidate->home;

	const char *text =
		profile_string(profile, mapping->build_id ? mapping->build_id : mapping->file);
	const struct interned *name = interner_add(&homes->texts, text, strlen(text), NULL);
	if (!name)
		return NULL;

	struct home_key key = { mapping->offset, mapping->limit - mapping->start, name->id,
				mapping->build_id != 0 };
	struct binary_home *home = INTERNER_ADD(&homes->homes, key, NULL);
	if (home && !home->file)
		*home = (struct binary_home){
			mapping->start, interner_string(&homes->texts, candidate->home.file)
		};
	return home && home->file ? home : NULL;
}

struct placement *binary_homes_place(struct binary_homes *homes, const struct profile *profile)
{
	size_t count = profile->mappings.count;
	AUTO(free) struct candidate *candidates = memory_new(count, sizeof(*candidates));
	AUTO(free) struct placement *placements = memory_new(count + 1, sizeof(*placements));
	if (!candidates || !placements)
		return NULL;

	for (uint32_t id = 1; id <= count; id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);
		candidates[id - 1] = (struct candidate){
			{ mapping->start, profile_string(profile, mapping->file) }, id
		};
		placements[id].instance = mapping->instance;
	}
	// The order of ids is an accident of threads, and must not choose the home.
	array_sort(candidates, count, sizeof(*candidates), compare_candidates);
	for (size_t i = 0; i < count; i++) {
		const struct binary_home *home = find_home(homes, profile, &candidates[i]);
		if (!home)
			return NULL;
		placements[candidates[i].mapping].start = home->start;
		placements[candidates[i].mapping].file = home->file;
	}
	return TAKE(placements);
}

void binary_homes_release(struct binary_homes *homes)
{
	interner_release(&homes->homes.table);
	interner_release(&homes->texts);
}

struct error *profile_fold_aslr(struct profile **profile)
{
	SCOPED(binary_homes_release) struct binary_homes homes = { 0 };
	AUTO(free) struct placement *placements = binary_homes_place(&homes, *profile);
	AUTO(profile_free) struct profile *folded = profile_new_like(*profile, 0);
	if (!placements || !folded)
		return error_no_memory();

	SCOPED(transfer_release)
	struct transfer transfer = { .from = *profile, .placements = placements };
	transfer_aim(&transfer, folded);
	transfer_all(&transfer);
	if (folded->failed)
		return error_no_memory();
	profile_free(*profile);
	*profile = TAKE(folded);
	return NULL;
}
