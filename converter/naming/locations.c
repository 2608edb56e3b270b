#include "naming/locations.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "naming/jit_mappings.h"
#include "naming/layout.h"

enum {
	FRAMES_PREFETCHED = 8
};

struct source_summary {
	struct profile_mapping_facts facts;
	uint64_t program_samples;
};

struct builder {
	const struct naming_options *options;
	struct source_set *set;
	struct profile *profile;
	struct layout layout;
	INTERNER_OF(struct source_summary) summaries; // by the source's pointer
	INTERNER_OF(uint32_t) functions;	      // by the pointers of a source_frame
	struct {
		struct profile_line *items;
		size_t count, capacity;
	} lines;
};

struct build_id shown_build_id(const struct mapped_object *object)
{
	const struct binary *bin = mapped_object_found(object);

	if (bin)
		return binary_info(bin)->build_id;
	return build_id_without_padding(object->request.build_id);
}

static struct profile_mapping_facts facts_of(const struct builder *builder,
					     const struct symbol_source *source)
{
	struct profile_mapping_facts facts = { 0 };

	for (size_t i = 0; i < source->query_count; i++) {
		const struct symbol_query *query = &source->queries[i];
		facts.has_functions |= query->frame_count > 0;
		facts.has_inline_frames |= query->frame_count > 1;
		for (size_t j = 0; j < query->frame_count; j++) {
			facts.has_filenames |= *query->frames[j].file != '\0';
			facts.has_line_numbers |= query->frames[j].line != 0;
		}
	}
	facts.has_inline_frames =
		(facts.has_inline_frames || facts.has_line_numbers) && !builder->options->no_inline;
	return facts;
}

// Such as a BPF program, whose name says what it holds.
static void name_kernel_jit(struct builder *builder, const struct mapping *mapping,
			    struct profile_mapping *shown)
{
	AUTO(free) char *name = memory_format("[%s]", mapping->object->request.path);

	shown->file = name ? profile_add_string(builder->profile, name) : 0;
	shown->instance = 1;
}

static void add_mapping(struct builder *builder, struct used_mapping *used,
			struct profile_mapping_facts *facts)
{
	const struct mapping *mapping = used->mapping;
	const struct build_id id = shown_build_id(mapping->object);
	char id_text[BUILD_ID_TEXT_SIZE];
	struct profile_mapping shown = {
		.start = mapping->start.value,
		.limit = mapping->limit.value,
		.offset = mapping->offset.value,
		.build_id = profile_add_string(builder->profile, build_id_format(&id, id_text)),
	};

	if (!mapping->start.value && mapping->limit.value == UINT64_MAX &&
	    mapping->object->kind != OBJECT_FILE) {
		shown.start = used->lowest.value; // it stands for whatever no record covers
		shown.limit = used->highest.value + 1;
	}
	if (mapping->object->kind == OBJECT_KERNEL_JIT)
		name_kernel_jit(builder, mapping, &shown);
	else
		shown.file = profile_add_string(builder->profile, mapping->object->request.path);
	layout_place_mapping(&builder->layout, used, builder->profile, &shown, facts);
	used->profile_id = profile_add_mapping(builder->profile, &shown, facts);
}

static struct source_summary *summary_of(struct builder *builder,
					 const struct symbol_source *source)
{
	uintptr_t key = (uintptr_t)source;
	bool added;
	struct source_summary *summary = INTERNER_ADD(&builder->summaries, key, &added);

	if (added)
		summary->facts = facts_of(builder, source);
	return summary;
}

// The main program is the one whose processes have the most samples.
static void add_mappings(struct builder *builder)
{
	const struct source_set *set = builder->set;
	const size_t count = set->mappings.count;

	for (size_t i = 0; i < count; i++) {
		const struct used_mapping *used = INTERNER_AT(&set->mappings, i);
		struct source_summary *summary = summary_of(builder, used->source);
		if (!summary)
			return;
		summary->program_samples += used->program_samples;
	}
	for (size_t i = 0; i < count; i++) {
		struct used_mapping *used = INTERNER_AT(&set->mappings, i);
		const struct source_summary *summary = summary_of(builder, used->source);
		if (!summary || !used->mapping || mapping_is_named_by_runtime(used->mapping))
			continue;

		struct profile_mapping_facts facts = summary->facts;
		if (used->program_samples)
			facts.main_rank = (uint32_t)MIN(summary->program_samples, UINT32_MAX);
		add_mapping(builder, used, &facts);
	}
}

// The first rule whose OLD is a whole leading part of the path applies.
static uint32_t add_source_path(struct builder *builder, const char *path)
{
	const struct naming_options *options = builder->options;

	for (size_t i = 0; *path && i < options->source_map_count; i++) {
		const struct source_map *map = &options->source_maps[i];
		size_t length = strlen(map->from), new_length = strlen(map->to);

		length -= length && map->from[length - 1] == '/';
		new_length -= new_length && map->to[new_length - 1] == '/';
		if (strncmp(path, map->from, length) != 0 || (path[length] && path[length] != '/'))
			continue;

		const char *rest = path + length + (!*map->to && path[length]);
		AUTO(free) char *mapped = memory_format("%.*s%s", (int)new_length, map->to, rest);
		return mapped ? profile_add_string(builder->profile, mapped) : 0;
	}
	return profile_add_string(builder->profile, path);
}

// Names are long and shared, so their pointers are tried before their text.
static uint32_t add_function(struct builder *builder, const struct source_frame *frame)
{
	const uint64_t key[] = { (uintptr_t)frame->name, (uintptr_t)frame->system_name,
				 (uintptr_t)frame->file, frame->start_line };
	bool added;
	uint32_t *id = INTERNER_ADD(&builder->functions, key, &added);

	if (added) {
		struct profile_function function = {
			.name = profile_add_string(builder->profile, frame->name),
			.system_name = profile_add_string(builder->profile, frame->system_name),
			.file = add_source_path(builder, frame->file),
			.start_line = frame->start_line,
		};
		*id = profile_add_function(builder->profile, &function);
	}
	return id ? *id : 0;
}

static void gather_lines(struct builder *builder, const struct symbol_query *query)
{
	bool only_outermost = builder->options->no_inline && query->frame_count;

	builder->lines.count = 0;
	for (uint32_t i = only_outermost ? query->frame_count - 1 : 0; i < query->frame_count;
	     i++) {
		struct profile_line line = { add_function(builder, &query->frames[i]),
					     query->frames[i].line,
					     .column = query->frames[i].column };
		builder->profile->failed |= !line.function || !ARRAY_PUSH(&builder->lines, line);
	}
}

static struct profile_location place_frame(struct builder *builder,
					   const struct symbol_source *source, size_t query,
					   struct vaddr address, struct used_mapping *used)
{
	const struct profile_mapping *jit =
		source->jit_mappings ? source->jit_mappings[query] : NULL;
	const struct source_summary *summary = jit ? summary_of(builder, source) : NULL;

	if (summary) {
		const uint64_t shift = layout_shift_of_jit(&builder->layout, jit);
		struct profile_mapping shown = *jit;

		shown.start += shift;
		shown.limit = saturating_add(shown.start, jit->limit - jit->start);
		return (struct profile_location){
			.address = address.value + shift,
			.mapping = profile_add_mapping(builder->profile, &shown, &summary->facts),
		};
	}
	// Only now is it known whether anything is left in the mapping of a file that a runtime
	// names.
	if (source->jit_mappings && !used->profile_id)
		add_mapping(builder, used, &(struct profile_mapping_facts){ 0 });
	return (struct profile_location){
		.address = layout_place_address(&builder->layout, used, address,
						source->queries[query].address),
		.mapping = used->profile_id,
	};
}

// First a frame, and later the place of its location.
static ALWAYS_INLINE void prefetch_after(const struct builder *builder, const struct keyed *entry)
{
	const struct keyed *near = entry + FRAMES_PREFETCHED, *far = near + FRAMES_PREFETCHED;

	__builtin_prefetch(source_set_use(builder->set, far->value));
	__builtin_prefetch(source_set_frame(builder->set, far->value));
	profile_prefetch_location(builder->profile,
				  source_set_frame(builder->set, near->value)->address.value,
				  source_set_use(builder->set, near->value)->mapping->profile_id);
}

static void add_locations(struct builder *builder, const struct symbol_source *source)
{
	const struct keyed *entry = source->frames.items;
	size_t left = source->frames.count;

	for (size_t i = 0; i < source->query_count; i++) {
		gather_lines(builder, &source->queries[i]);
		for (; left && entry->key == source->queries[i].address; entry++, left--) {
			struct frame_use *use = source_set_use(builder->set, entry->value);
			if (left > 2 * (size_t)FRAMES_PREFETCHED)
				prefetch_after(builder, entry);

			const struct frame *frame = source_set_frame(builder->set, entry->value);
			struct profile_location location =
				place_frame(builder, source, i, frame->address, use->mapping);
			location.line_count = (uint32_t)builder->lines.count;
			location.lines = builder->lines.items;
			use->location = profile_add_location(builder->profile, &location);
		}
	}
}

struct error *locations_add(const struct naming_context *context, struct source_set *set,
			    struct profile *profile)
{
	struct builder builder = { context->options, set, .profile = profile };

	if (!jit_mappings_assign(set, profile)) {
		profile->failed = true;
		return error_no_memory();
	}
	TRY(layout_choose(context, set, &builder.layout));
	add_mappings(&builder);
	for (size_t i = 0; i < set->sources.count; i++)
		add_locations(&builder, INTERNER_AT(&set->sources, i));
	interner_release(&builder.summaries.table);
	interner_release(&builder.functions.table);
	free(builder.lines.items);
	return NULL;
}
