#include "naming/sources.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "symbolize/jitdump.h"

static struct symbol_source *find_first(struct source_set *set, struct symbol_source *source)
{
	const struct mapped_object *object = source->example ? source->example->object : NULL;
	const struct binary_match *match = object ? object->match : NULL;
	struct {
		uint64_t owner, binary, status;
		struct build_id id;
	} key = { 0 };

	if (mapping_is_jit(source->example)) {
		key.owner = source->example->pid;
		key.status = UINT64_MAX;
	} else if (object) {
		key.owner = (uintptr_t)object->place;
		key.binary = match ? (uintptr_t)match->binary : 0;
		key.status = match ? 1 + match->status : 0;
		key.id = object->request.build_id;
	}

	struct symbol_source **first = INTERNER_ADD(&set->first_sources, key, NULL);
	if (first && !*first)
		*first = source;
	return first ? *first : source;
}

static struct symbol_source *find_source(struct source_set *set, const struct mapping *mapping)
{
	enum object_kind kind = mapping ? mapping->object->kind : OBJECT_MEMORY;
	uint64_t key[] = { kind, mapping ? (uintptr_t)mapping->object : 0, 0, 0 };
	bool added;

	if (kind == OBJECT_MODULE)
		key[2] = mapping->start.value;
	if (mapping_is_jit(mapping)) {
		key[0] = OBJECT_JIT;
		key[1] = mapping->jit_function ? (uintptr_t)mapping->jitdump
					       : (uintptr_t)mapping->object->stored;
		key[3] = mapping->jit_function;
	}
	if (mapping && mapping->pid)
		key[2] = (uint64_t)mapping->pid << 32 | mapping->mapped_by;

	struct symbol_source *source = INTERNER_ADD(&set->sources, key, &added);
	if (added) {
		source->example = mapping;
		source->first = find_first(set, source);
	}
	return source;
}

// By content, since each tally has its own mappings of JIT code.
static struct used_mapping *find_mapping(struct source_set *set, const struct mapping *mapping)
{
	struct used_mapping **recent =
		&set->recent[(scatter((uintptr_t)mapping) >> 32) % COUNT_OF(set->recent)];

	if (*recent && (*recent)->mapping == mapping)
		return *recent;

	const struct mapping_key key =
		mapping ? mapping_key(mapping) : (struct mapping_key){ .object = UINT64_MAX };
	bool added;
	struct used_mapping *used = INTERNER_ADD(&set->mappings, key, &added);

	if (added)
		*used = (struct used_mapping){ mapping, find_source(set, mapping),
					       .lowest = { UINT64_MAX } };
	if (!used || !used->source)
		return NULL;
	if (mapping && mapping->jitdump) {
		used->source->has_jitdump = true;
		used->source->is_ahead_of_jitdump |= mapping_is_jit(mapping) &&
						     !mapping->jit_function &&
						     jitdump_may_lag(mapping->jitdump);
	}
	return *recent = used;
}

static struct used_mapping *use_frame(struct source_set *set, uint64_t reference)
{
	const struct frame *frame = source_set_frame(set, reference);
	struct used_mapping *used = find_mapping(set, frame->mapping);
	if (!used)
		return NULL;

	used->lowest.value = MIN(used->lowest.value, frame->address.value);
	used->highest.value = MAX(used->highest.value, frame->address.value);
	return ARRAY_PUSH(&used->source->frames, (struct keyed){ frame->address.value, reference })
		       ? used
		       : NULL;
}

void runtime_counts_add(struct runtime_counts *into, const struct runtime_counts *other)
{
	into->samples += other->samples;
	into->with_jit += other->with_jit;
	into->broken_in_file += other->broken_in_file;
	into->broken_in_jit += other->broken_in_jit;
	into->has_jitdump |= other->has_jitdump;
}

bool stack_is_broken(enum unwind_end end)
{
	return end == UNWIND_NO_RULE || end == UNWIND_BAD_ADDRESS || end == UNWIND_NO_PROGRESS ||
	       end == UNWIND_NO_ROOT;
}

static bool count_stack(struct source_set *set, size_t tally, struct interned *entry,
			struct runtime_counts *by_labels)
{
	const struct tally_key *key = tally_key(entry);
	const struct tally_value *value = tally_value(entry);
	const uint64_t stack = frame_reference(tally + 1, entry->id);
	struct runtime_counts *counts = &by_labels[key->labels];
	const struct mapping *last = NULL, *last_jit = NULL;
	const struct used_mapping *previous = NULL;
	struct frame_use *uses = set->uses[tally];
	// A broken stack may hold any word, and a root frame may have been made by hand.
	bool expects_calls = !stack_is_broken(key->end);

	set->counts.samples += value->count;
	set->counts.ends[key->end] += value->count;
	counts->samples += value->count;
	set->has_root[key->root] = true;
	set->label_uses[tally][key->labels] = 1;
	if (key->event == NO_EVENT && !tally_is_plain(set->tallies->items[tally]))
		set->counts.time_without_stack =
			saturating_add(set->counts.time_without_stack, value->off_cpu);

	for (uint32_t i = 0, depth = tally_depth(entry); i < depth; i++) {
		struct frame_use *use = &uses[key->frames[i]];
		if (UNLIKELY(!use->mapping)) {
			const uint64_t reference = frame_reference(tally, key->frames[i]);
			use->mapping = use_frame(set, reference);
			use->follows_no_call = source_set_frame(set, reference)->follows_no_call;
			if (!use->mapping)
				return false;
		}

		if (!i) {
			use->mapping->source->leaf_samples += value->count;
			use->leaf_samples =
				(uint32_t)MIN(use->leaf_samples + value->count, UINT32_MAX);
		}
		if (UNLIKELY(use->follows_no_call) && expects_calls && i + 1 < depth) {
			use->mapping->source->first->samples_without_call += value->count;
			expects_calls = false;
		}
		if (use->mapping == previous)
			continue;

		struct symbol_source *first = use->mapping->source->first;
		if (first->last_stack != stack)
			first->stack_samples += value->count;
		first->last_stack = stack;
		previous = use->mapping;
		last = use->mapping->mapping ?: last;
		if (mapping_is_jit(last))
			last_jit = last;
	}
	if (last_jit) {
		counts->with_jit += value->count;
		counts->has_jitdump |= last_jit->jitdump != NULL;
	}
	if (stack_is_broken(key->end))
		*(mapping_is_jit(last) ? &counts->broken_in_jit : &counts->broken_in_file) +=
			value->count;
	return true;
}

static bool count_tally(struct source_set *set, size_t index)
{
	const struct tally *tally = set->tallies->items[index];
	const struct interner *label_sets = &tally->labels.sets;
	AUTO(free)
	struct runtime_counts *by_labels = memory_new(label_sets->count, sizeof(*by_labels));

	set->uses[index] = arena_new(&set->arena, tally->frames.count, sizeof(struct frame_use));
	set->label_uses[index] = arena_new(&set->arena, label_sets->count, sizeof(uint32_t));
	if (!set->uses[index] || !set->label_uses[index] || !by_labels)
		return false;
	for (size_t i = 0; i < tally->stacks.count; i++) {
		if (!count_stack(set, index, tally->stacks.items[i], by_labels))
			return false;
	}
	for (size_t i = 0; i < label_sets->count; i++) {
		const struct mapping *program = label_set(label_sets->items[i])->program;
		if (!by_labels[i].samples)
			continue;
		if (!program) {
			runtime_counts_add(&set->counts.runtimes[RUNTIME_NATIVE], &by_labels[i]);
			continue;
		}

		struct used_mapping *used = find_mapping(set, program);
		if (!used)
			return false;
		if (!used->program_samples)
			used->runtime = runtime_of_program(program);
		used->program_samples += by_labels[i].samples;
		runtime_counts_add(&set->counts.runtimes[used->runtime], &by_labels[i]);
	}
	return true;
}

bool source_set_gather(struct source_set *set, const struct tally_list *tallies)
{
	set->tallies = tallies;
	set->uses = arena_new(&set->arena, set->tallies->count, sizeof(struct frame_use *));
	set->label_uses = arena_new(&set->arena, set->tallies->count, sizeof(uint32_t *));
	if (!set->uses || !set->label_uses)
		return false;
	for (size_t i = 0; i < set->tallies->count; i++) {
		if (!count_tally(set, i))
			return false;
	}
	return true;
}

void source_set_release(struct source_set *set)
{
	for (size_t i = 0; i < set->sources.count; i++) {
		free(INTERNER_AT(&set->sources, i)->frames.items);
		arena_release(&INTERNER_AT(&set->sources, i)->arena);
	}
	interner_release(&set->mappings.table);
	interner_release(&set->sources.table);
	interner_release(&set->first_sources.table);
	arena_release(&set->arena);
}
