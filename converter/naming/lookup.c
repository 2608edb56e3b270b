#include "naming/lookup.h"

#include "base/bisect.h"
#include "base/memory.h"
#include "naming/stored_names.h"
#include "symbolize/binary_symbols.h"
#include "symbolize/jit_names.h"
#include "symbolize/jitdump.h"
#include "symbolize/perf_map.h"
#include "symbolize/unnamed.h"

#define NOWHERE UINT64_MAX // an address that no symbol covers

struct lookup {
	const struct naming_context *context;
	struct source_set *set;
	struct keyed *order; // the sources with the most frames first
	struct kallsyms stored_list;
};

typedef INTERNER_OF(struct symbol_source *) sources_by_pid;

static struct symbol_context context_of(const struct naming_context *context,
					struct symbol_source *source)
{
	struct symbol_context symbols = context->symbols;

	symbols.arena = &source->arena;
	return symbols;
}

// Without the binary, its stored symbols say how.
static void translate_to_elf(const struct source_set *set, const struct binary *bin,
			     struct symbol_source *source)
{
	for (size_t i = 0; i < source->frames.count; i++) {
		struct keyed *entry = &source->frames.items[i];
		const struct frame *frame = source_set_frame(set, entry->value);
		struct file_off offset = mapping_file_offset(frame->mapping, frame->address);
		struct elf_addr address;

		if (bin)
			entry->key = binary_locate(bin, offset, &address) ? address.value : NOWHERE;
		else
			entry->key = stored_file_locate(
				frame->mapping->object->stored, frame->mapping->offset.value,
				frame->address.value - frame->mapping->start.value);
	}
}

static bool make_queries(struct symbol_source *source)
{
	const struct keyed *frames = source->frames.items;
	const size_t frame_count = source->frames.count;
	size_t count = 0;

	if (!radix_sort(source->frames.items, frame_count))
		return false;
	for (size_t i = 0; i < frame_count; i++)
		count += !i || frames[i].key != frames[i - 1].key;
	source->queries = arena_new(&source->arena, count, sizeof(*source->queries));
	for (size_t i = 0; source->queries && i < frame_count; i++) {
		if (!i || frames[i].key != frames[i - 1].key)
			source->queries[source->query_count++].address = frames[i].key;
	}
	return source->queries;
}

static bool needs_perf_map(const struct symbol_source *source)
{
	const struct mapping *mapping = source->example;

	return mapping_is_named_by_runtime(mapping) && !mapping->jit_function &&
	       !mapping->object->stored && source->frames.count;
}

// A process that has no map of its own uses that of the process from which it inherited the code.
static uint32_t perf_map_owner(const struct naming_context *naming, struct symbol_source *source)
{
	const struct symbol_context context = context_of(naming, source);
	const struct mapping *mapping = source->example;

	return mapping->mapped_by == mapping->pid || perf_map_exists(&context, mapping->pid)
		       ? mapping->pid
		       : mapping->mapped_by;
}

static void copy_answers(const struct symbol_source *from, struct symbol_source *to)
{
	for (struct symbol_query *query = to->queries; query < to->queries + to->query_count;
	     query++) {
		*query = from->queries[BISECT(i, from->query_count,
					      from->queries[i].address < query->address)];
		if (query->frame_count || mapping_is_jit(to->example))
			to->origin = from->origin;
	}
}

static void look_in_perf_map(const struct naming_context *naming, struct symbol_source *first)
{
	const struct symbol_context context = context_of(naming, first);
	struct symbol_source all = { .origin = "none" };
	bool has_memory = true;

	for (struct symbol_source *source = first; has_memory && source;
	     source = source->next_sharer) {
		has_memory = make_queries(source);
		for (size_t i = 0; has_memory && i < source->query_count; i++)
			has_memory = ARRAY_PUSH(
				&all.frames, (struct keyed){ .key = source->queries[i].address });
	}
	if (has_memory && make_queries(&all)) {
		if (perf_map_answer(&context, first->map_owner, all.queries, all.query_count))
			all.origin = "perf_map";
		for (struct symbol_source *source = first; source; source = source->next_sharer)
			copy_answers(&all, source);
	}
	free(all.frames.items);
	arena_release(&all.arena);
}

static const char *answer_with_own_name(struct symbol_source *source)
{
	const char *name = source->example->object->request.path;
	struct source_frame *frame = *name ? arena_new(&source->arena, 1, sizeof(*frame)) : NULL;
	if (!frame)
		return "none";

	*frame = (struct source_frame){ .name = name, .system_name = name, .file = "" };
	for (size_t i = 0; i < source->query_count; i++) {
		source->queries[i].frames = frame;
		source->queries[i].frame_count = 1;
	}
	return "ksymbol";
}

static const char *answer(const struct naming_context *naming, struct binary *bin,
			  struct symbol_source *source)
{
	const struct symbol_context context = context_of(naming, source);
	const struct mapping *mapping = source->example;
	const struct binary_request *request = &mapping->object->request;
	const struct kernel_module module = { request->path, request->build_id,
					      mapping->start.value, mapping_size(mapping) };

	if (mapping->jit_function) {
		jitdump_answer(&context, mapping->jitdump, mapping->jit_function - 1,
			       source->queries, source->query_count);
		return "jitdump";
	}
	if (bin) {
		const char *origin =
			binary_symbols_answer(&context, bin, source->queries, source->query_count);

		if (jit_is_injected_file(request->path))
			jit_names_respell(&source->arena, source->queries, source->query_count);
		return origin;
	}
	switch (mapping->object->kind) {
	case OBJECT_KERNEL:
	case OBJECT_MODULE:
		return kernel_symbols_answer(&context, naming->kernel,
					     mapping->object->kind == OBJECT_MODULE ? &module
										    : NULL,
					     source->queries, source->query_count);
	case OBJECT_KERNEL_JIT:
		return answer_with_own_name(source);
	default:
		return "none";
	}
}

// A vmlinux has more to tell than the recording. Other sources are of use only if that has nothing.
static const char *answer_kernel(const struct lookup *lookup, struct symbol_source *source)
{
	const struct naming_context *naming = lookup->context;
	const struct mapping *mapping = source->example;
	const struct stored_file *module = mapping->object->stored;
	uint64_t bias;
	const bool has_image = mapping->object->kind == OBJECT_KERNEL && mapping->start.value &&
			       kernel_symbols_image(naming->kernel, &bias);
	const char *origin = has_image ? answer(naming, NULL, source) : NULL;

	bool is_stored =
		module &&
		stored_names_answer(module, stored_file_locate(module, 0, 0) - mapping->start.value,
				    &source->arena, source->queries, source->query_count);
	is_stored |=
		stored_names_answer_kernel(naming->symbols.stored, &lookup->stored_list,
					   &source->arena, source->queries, source->query_count);
	return origin ?: is_stored ? STORED_ORIGIN : answer(naming, NULL, source);
}

static const char *answer_from_any(const struct lookup *lookup, struct binary *bin,
				   struct symbol_source *source)
{
	const struct mapped_object *object = source->example->object;

	if (object->kind == OBJECT_KERNEL || object->kind == OBJECT_MODULE)
		return answer_kernel(lookup, source);

	const char *origin = answer(lookup->context, bin, source);
	const bool is_stored = stored_names_answer(object->stored, 0, &source->arena,
						   source->queries, source->query_count);
	return is_stored && !strcmp(origin, "none") ? STORED_ORIGIN : origin;
}

static bool is_stored_file(const struct mapping *mapping)
{
	return mapping && mapping->object->stored &&
	       (mapping->object->kind == OBJECT_FILE || mapping->object->kind == OBJECT_MEMORY);
}

// For what every source of real names has left open.
static void answer_nameless(const struct lookup *lookup, struct binary *bin,
			    struct symbol_source *source)
{
	const struct symbol_query *query = source->queries;

	for (size_t i = 0; i < source->frames.count; i++) {
		const struct keyed *entry = &source->frames.items[i];

		query += query->address != entry->key;
		if (!query->frame_count)
			source->nameless_samples +=
				source_set_use(lookup->set, entry->value)->leaf_samples;
	}
	if (!lookup->context->options->merge_unnamed)
		source->unnamed_count = unnamed_functions_answer(
			bin, source->example->object->request.path, &source->arena, source->queries,
			source->query_count);
}

static void look_up_source(void *context, size_t index)
{
	const struct lookup *lookup = context;
	const struct naming_context *naming = lookup->context;
	struct symbol_source *source =
		INTERNER_AT(&lookup->set->sources, lookup->order[index].value);
	if (needs_perf_map(source)) {
		look_in_perf_map(naming, source);
		return;
	}

	struct binary *bin =
		source->example && !mapping_is_jit(source->example)
			? mapped_object_binary(source->example->object, naming->symbols.finder)
			: NULL;
	if (bin || is_stored_file(source->example))
		translate_to_elf(lookup->set, bin, source);
	if (!make_queries(source) || !source->example || !source->query_count)
		return;
	source->origin = answer_from_any(lookup, bin, source);
	if (bin)
		answer_nameless(lookup, bin, source);
}

// Returns whether an earlier source has the same map, and so will answer for this one.
static bool share_perf_map(const struct naming_context *naming, sources_by_pid *firsts,
			   struct symbol_source *source)
{
	source->map_owner = perf_map_owner(naming, source);

	struct symbol_source **first = INTERNER_ADD(firsts, source->map_owner, NULL);
	if (!first)
		return false;
	if (!*first) {
		*first = source;
		return false;
	}
	source->next_sharer = (*first)->next_sharer;
	(*first)->next_sharer = source;
	return true;
}

void lookup_all(const struct naming_context *context, struct source_set *set)
{
	SCOPED_INTERNER sources_by_pid firsts = { 0 };
	AUTO(free) struct keyed *order = memory_new(set->sources.count, sizeof(*order));
	struct lookup lookup = { context, set, .order = order };
	size_t count = 0;

	for (size_t i = 0; order && i < set->sources.count; i++) {
		struct symbol_source *source = INTERNER_AT(&set->sources, i);

		source->origin = "none";
		// A build ID that came late has the file sought again, which may now be found.
		if (source->example && source->example->pid)
			mapped_object_binary(source->example->object, context->symbols.finder);
		if (!needs_perf_map(source) || !share_perf_map(context, &firsts, source))
			order[count++] = (struct keyed){ UINT64_MAX - source->frames.count, i };
	}
	if (order && radix_sort(order, count) &&
	    kallsyms_parse(context->symbols.stored->kallsyms, &lookup.stored_list))
		pool_for_each(context->symbols.pool, count, look_up_source, &lookup);
	kallsyms_release(&lookup.stored_list);
}
