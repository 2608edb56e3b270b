#include "naming/locations.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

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
	INTERNER_OF(struct source_summary) summaries; // by the source's pointer
	INTERNER_OF(uint32_t) range_uses;	      // by run-time code so far
	INTERNER_OF(uint32_t) functions;	      // by the pointers of a source_frame
	struct {
		struct profile_line *items;
		size_t count, capacity;
	} lines;
};

struct build_id shown_build_id(const struct mapped_object *object)
{
	const struct binary_match *match = object->match;

	if (match && match->binary)
		return binary_info(match->binary)->build_id;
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

// Code made at run time is named after its process, and numbered if its addresses were used before,
// or readers would take two such mappings for one.
static uint32_t name_run_time_code(struct builder *builder, const struct mapping *mapping,
				   struct profile_mapping *ret)
{
	const bool is_jit = mapping->object->kind == OBJECT_JIT;
	const uint64_t key[] = { is_jit ? mapping->pid : (uintptr_t)mapping->object,
				 mapping->start.value, mapping->limit.value,
				 mapping->offset.value };
	uint32_t *earlier = INTERNER_ADD(&builder->range_uses, key, NULL);
	char suffix[16] = "";

	if (earlier && (*earlier)++)
		snprintf(suffix, sizeof(suffix), " #%" PRIu32, *earlier);
	ret->instance = earlier ? *earlier : 0;

	AUTO(free)
	char *name = is_jit ? memory_format("[jit %" PRIu32 "%s]", mapping->pid, suffix)
			    : memory_format("[%s%s]", mapping->object->request.path, suffix);
	return name ? profile_add_string(builder->profile, name) : 0;
}

static void add_mapping(struct builder *builder, struct used_mapping *used,
			const struct profile_mapping_facts *facts)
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
	shown.file = mapping->serial
			     ? name_run_time_code(builder, mapping, &shown)
			     : profile_add_string(builder->profile, mapping->object->request.path);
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
	AUTO(free) struct keyed *order = memory_new(count, sizeof(*order));

	for (size_t i = 0; order && i < count; i++) {
		const struct used_mapping *used = INTERNER_AT(&set->mappings, i);
		struct source_summary *summary = summary_of(builder, used->source);
		if (!summary)
			return;
		summary->program_samples += used->program_samples;
		order[i] = (struct keyed){ used->mapping ? used->mapping->serial : 0, i };
	}
	if (!order || !radix_sort(order, count))
		return;
	for (size_t i = 0; i < count; i++) {
		struct used_mapping *used = INTERNER_AT(&set->mappings, order[i].value);
		const struct source_summary *summary = summary_of(builder, used->source);
		if (!summary || !used->mapping)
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
					     query->frames[i].line };
		builder->profile->failed |= !line.function || !ARRAY_PUSH(&builder->lines, line);
	}
}

static void add_locations(struct builder *builder, const struct symbol_source *source)
{
	const struct keyed *entry = source->frames.items;
	size_t left = source->frames.count;

	for (size_t i = 0; i < source->query_count; i++) {
		gather_lines(builder, &source->queries[i]);
		for (; left && entry->key == source->queries[i].address; entry++, left--) {
			struct frame_use *use = source_set_use(builder->set, entry->value);
			if (left > FRAMES_PREFETCHED) {
				__builtin_prefetch(source_set_use(builder->set,
								  entry[FRAMES_PREFETCHED].value));
				__builtin_prefetch(source_set_frame(
					builder->set, entry[FRAMES_PREFETCHED].value));
			}

			struct profile_location location = {
				.address =
					source_set_frame(builder->set, entry->value)->address.value,
				.mapping = use->mapping->profile_id,
				.line_count = (uint32_t)builder->lines.count,
				.lines = builder->lines.items,
			};
			use->location = profile_add_location(builder->profile, &location);
		}
	}
}

void locations_add(const struct naming_context *context, struct source_set *set,
		   struct profile *profile)
{
	struct builder builder = { context->options, set, .profile = profile };

	add_mappings(&builder);
	for (size_t i = 0; i < set->sources.count; i++)
		add_locations(&builder, INTERNER_AT(&set->sources, i));
	interner_release(&builder.summaries.table);
	interner_release(&builder.range_uses.table);
	interner_release(&builder.functions.table);
	free(builder.lines.items);
}
