#include "naming/jit_mappings.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

// One query of a source.
struct answer {
	uint32_t pid;
	const struct symbol_query *query;
	struct vaddr start, limit; // of the mappings that its frames are in
	const struct profile_mapping **shown;
};

struct answer_list {
	struct answer *items;
	size_t count, capacity;
};

typedef INTERNER_OF(struct profile_mapping *) mappings_by_number;

// What has no name stays in its file's mapping, if it has a file.
static bool gather(struct answer_list *answers, struct source_set *set,
		   struct symbol_source *source)
{
	const struct keyed *entry = source->frames.items, *end = entry + source->frames.count;

	source->jit_mappings =
		arena_new(&source->arena, source->query_count, sizeof(struct profile_mapping *));
	for (size_t i = 0; source->jit_mappings && i < source->query_count; i++) {
		struct answer answer = { source->example->pid, &source->queries[i],
					 .start = { UINT64_MAX },
					 .shown = &source->jit_mappings[i] };

		for (; entry < end && entry->key == answer.query->address; entry++) {
			const struct mapping *mapping =
				source_set_frame(set, entry->value)->mapping;

			answer.start.value = MIN(answer.start.value, mapping->start.value);
			answer.limit.value = MAX(answer.limit.value, mapping->limit.value);
		}
		if ((answer.query->frame_count || mapping_is_jit(source->example)) &&
		    !ARRAY_PUSH(answers, answer))
			return false;
	}
	return source->jit_mappings;
}

// Unnamed code comes first, so that all of it is in one mapping. Runtimes give no inline frames.
static int compare_code(const struct symbol_query *a, const struct symbol_query *b)
{
	if (!a->frame_count || !b->frame_count)
		return COMPARE(a->frame_count, b->frame_count);
	RETURN_IF_ORDERED(strcmp(a->frames->name, b->frames->name));
	RETURN_IF_ORDERED(strcmp(a->frames->system_name, b->frames->system_name));
	RETURN_IF_ORDERED(strcmp(a->frames->file, b->frames->file));
	return COMPARE(a->frames->line, b->frames->line);
}

static int compare_places(const struct answer *a, const struct answer *b)
{
	RETURN_IF_ORDERED(COMPARE(a->pid, b->pid));
	return COMPARE(a->query->address, b->query->address);
}

static int compare_answers(const void *left, const void *right)
{
	const struct answer *a = left, *b = right;

	RETURN_IF_ORDERED(compare_places(a, b));
	return compare_code(a->query, b->query);
}

static struct profile_mapping *mapping_new(struct arena *arena, struct profile *profile,
					   uint32_t pid, uint32_t number)
{
	char name[sizeof("[jit 4294967295 #4294967295]")];

	if (number > 1)
		snprintf(name, sizeof(name), "[jit %" PRIu32 " #%" PRIu32 "]", pid, number);
	else
		snprintf(name, sizeof(name), "[jit %" PRIu32 "]", pid);

	const struct profile_mapping empty = { .start = UINT64_MAX,
					       .instance = number,
					       .file = profile_add_string(profile, name) };
	return arena_copy(arena, &empty, sizeof(empty));
}

static bool place(const struct answer_list *answers, struct arena *arena, struct profile *profile)
{
	SCOPED_INTERNER mappings_by_number mappings = { 0 };
	uint32_t number = 0;

	for (size_t i = 0; i < answers->count; i++) {
		const struct answer *answer = &answers->items[i];

		if (!i || compare_places(answer - 1, answer))
			number = 1;
		else
			number += compare_code(answer[-1].query, answer->query) != 0;

		const uint32_t key[] = { answer->pid, number };
		struct profile_mapping **slot = INTERNER_ADD(&mappings, key, NULL);
		if (slot && !*slot)
			*slot = mapping_new(arena, profile, answer->pid, number);
		if (!slot || !*slot)
			return false;
		(*slot)->start = MIN((*slot)->start, answer->start.value);
		(*slot)->limit = MAX((*slot)->limit, answer->limit.value);
		*answer->shown = *slot;
	}
	return true;
}

bool jit_mappings_assign(struct source_set *set, struct profile *profile)
{
	struct answer_list answers = { 0 };
	bool ok = true;

	for (size_t i = 0; ok && i < set->sources.count; i++) {
		struct symbol_source *source = INTERNER_AT(&set->sources, i);

		if (source->query_count && mapping_is_named_by_runtime(source->example))
			ok = gather(&answers, set, source);
	}
	array_sort(answers.items, answers.count, sizeof(*answers.items), compare_answers);
	ok = ok && place(&answers, &set->arena, profile);
	free(answers.items);
	return ok;
}
