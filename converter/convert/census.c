#include "convert/census.h"

#include "base/arithmetic.h"
#include "base/memory.h"

static struct symbol_source *find_first(struct census *census, struct symbol_source *source)
{
	const struct mapped_object *object = source->example ? source->example->object : NULL;
	const struct binary_match *match = object ? object->match : NULL;
	struct {
		uint64_t owner, binary, status;
		struct build_id id;
	} key = { 0 };

	if (object && object->kind == OBJECT_JIT) {
		key.owner = source->example->pid;
		key.status = UINT64_MAX;
	} else if (object) {
		key.owner = (uintptr_t)object->place;
		key.binary = match ? (uintptr_t)match->binary : 0;
		key.status = match ? 1 + match->status : 0;
		key.id = object->request.build_id;
	}

	struct symbol_source **first =
		interned_value(interner_add(&census->first_sources, &key, sizeof(key), NULL));
	if (first && !*first)
		*first = source;
	return first ? *first : source;
}

static struct symbol_source *find_source(struct census *census, const struct mapping *mapping)
{
	enum object_kind kind = mapping ? mapping->object->kind : OBJECT_MEMORY;
	uint64_t key[] = { kind, mapping ? (uintptr_t)mapping->object : 0, 0 };
	bool added;

	if (kind == OBJECT_MODULE)
		key[2] = mapping->start.value;
	if (kind == OBJECT_JIT) {
		key[1] = (uintptr_t)mapping->jit_code;
		key[2] = (uint64_t)mapping->pid << 32 | mapping->mapped_by;
	}

	struct symbol_source *source =
		interned_value(interner_add(&census->sources, key, sizeof(key), &added));
	if (added) {
		source->example = mapping;
		source->first = find_first(census, source);
	}
	return source;
}

static struct used_mapping *find_mapping(struct census *census, const struct mapping *mapping)
{
	uintptr_t key = (uintptr_t)mapping;
	bool added;
	struct used_mapping *used =
		interned_value(interner_add(&census->mappings, &key, sizeof(key), &added));

	if (added)
		*used = (struct used_mapping){ mapping, find_source(census, mapping),
					       .lowest = UINT64_MAX };
	return used && used->source ? used : NULL;
}

static struct used_mapping *use_frame(struct census *census, uint64_t reference)
{
	const struct frame *frame = census_frame(census, reference);
	struct used_mapping *used = find_mapping(census, frame->mapping);
	if (!used)
		return NULL;

	used->lowest = MIN(used->lowest, frame->address.value);
	used->highest = MAX(used->highest, frame->address.value);
	return ARRAY_PUSH(&used->source->frames, (struct keyed){ frame->address.value, reference })
		       ? used
		       : NULL;
}

static bool count_stack(struct census *census, size_t tally, struct interned *entry,
			uint64_t *samples_by_context)
{
	const struct tally_key *key = interned_key(entry);
	const struct tally_value *value = interned_value(entry);
	const uint64_t stack = frame_reference(tally + 1, entry->id);

	census->samples += value->count;
	census->ends[key->end] += value->count;
	samples_by_context[key->context] += value->count;
	if (key->event == NO_EVENT)
		census->time_without_stack =
			saturating_add(census->time_without_stack, value->off_cpu);

	for (uint32_t i = 0, depth = tally_key_depth(entry); i < depth; i++) {
		uint64_t reference = frame_reference(tally, key->frames[i]);
		struct frame_use *use = census_use(census, reference);
		if (!use->mapping)
			use->mapping = use_frame(census, reference);
		if (!use->mapping)
			return false;

		struct symbol_source *first = use->mapping->source->first;
		if (!i)
			use->mapping->source->leaf_samples += value->count;
		if (first->last_stack != stack)
			first->stack_samples += value->count;
		first->last_stack = stack;
	}
	return true;
}

static bool count_tally(struct census *census, size_t index)
{
	const struct tally *tally = census->tallies->items[index];
	const struct interner *contexts = &tally->labeller.contexts;
	AUTO(free) uint64_t *samples_by_context = memory_new(contexts->count, sizeof(uint64_t));

	census->uses[index] = arena_new(&census->arena, tally->unwinder.frames.list.count,
					sizeof(struct frame_use));
	if (!census->uses[index] || !samples_by_context)
		return false;
	for (size_t i = 0; i < tally->stacks.count; i++) {
		if (!count_stack(census, index, tally->stacks.items[i], samples_by_context))
			return false;
	}
	for (size_t i = 0; i < contexts->count; i++) {
		const struct sample_context *context = interned_key(contexts->items[i]);
		if (!context->program || !samples_by_context[i])
			continue;

		struct used_mapping *used = find_mapping(census, context->program);
		if (!used)
			return false;
		used->program_samples += samples_by_context[i];
	}
	return true;
}

bool census_take(struct census *census)
{
	census->mappings.value_size = sizeof(struct used_mapping);
	census->sources.value_size = sizeof(struct symbol_source);
	census->first_sources.value_size = sizeof(struct symbol_source *);
	census->uses =
		arena_new(&census->arena, census->tallies->count, sizeof(struct frame_use *));
	for (size_t i = 0; census->uses && i < census->tallies->count; i++) {
		if (!count_tally(census, i))
			return false;
	}
	return census->uses;
}

void census_release(struct census *census)
{
	for (size_t i = 0; i < census->sources.count; i++) {
		free(census_source(census, i)->frames.items);
		arena_release(&census_source(census, i)->arena);
	}
	interner_release(&census->mappings);
	interner_release(&census->sources);
	interner_release(&census->first_sources);
	arena_release(&census->arena);
}
