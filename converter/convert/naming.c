#include "convert/naming.h"

#include "base/bisect.h"
#include "base/memory.h"
#include "symbolize/binary_symbols.h"
#include "symbolize/jitdump.h"
#include "symbolize/perf_map.h"

#define NOWHERE UINT64_MAX // an address that no symbol covers

struct consultation {
	struct census *census;
	struct keyed *order; // the sources with the most frames first
};

static void translate_to_elf(const struct census *census, const struct binary *bin,
			     struct symbol_source *source)
{
	for (size_t i = 0; i < source->frames.count; i++) {
		struct keyed *entry = &source->frames.items[i];
		const struct frame *frame = census_frame(census, entry->value);
		struct file_off offset =
			mapping_file_offset(frame->mapping, (struct vaddr){ frame->address.value });
		struct elf_addr address;

		entry->key = binary_locate(bin, offset, &address) ? address.value : NOWHERE;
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

	return mapping && mapping->object->kind == OBJECT_JIT && !mapping->jit_code &&
	       source->frames.count;
}

// A process that has no map of its own uses that of the process from which it inherited the code.
static uint32_t perf_map_owner(const struct census *census, struct symbol_source *source)
{
	const struct symbol_context context =
		conversion_symbol_context(census->conversion, &source->arena);
	const struct mapping *mapping = source->example;

	return mapping->mapped_by == mapping->pid || perf_map_exists(&context, mapping->pid)
		       ? mapping->pid
		       : mapping->mapped_by;
}

static void copy_answers(const struct symbol_source *from, struct symbol_source *to)
{
	for (struct symbol_query *query = to->queries; query < to->queries + to->query_count;
	     query++)
		*query = from->queries[BISECT(i, from->query_count,
					      from->queries[i].address < query->address)];
	to->origin = from->origin;
}

static void consult_perf_map(struct census *census, struct symbol_source *first)
{
	const struct symbol_context context =
		conversion_symbol_context(census->conversion, &first->arena);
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

static const char *answer(struct conversion *conversion, struct binary *bin,
			  struct symbol_source *source)
{
	const struct symbol_context context = conversion_symbol_context(conversion, &source->arena);
	const struct mapping *mapping = source->example;
	const struct binary_request *request = &mapping->object->request;
	const struct kernel_module module = { request->path, request->build_id,
					      mapping->start.value,
					      mapping->limit.value - mapping->start.value };

	if (bin)
		return binary_symbols_answer(&context, bin, source->queries, source->query_count);
	switch (mapping->object->kind) {
	case OBJECT_KERNEL:
	case OBJECT_MODULE:
		return kernel_symbols_answer(&context, conversion->kernel,
					     mapping->object->kind == OBJECT_MODULE ? &module
										    : NULL,
					     source->queries, source->query_count);
	case OBJECT_JIT:
		jitdump_answer(&context, mapping->jitdump, mapping->jit_code, source->queries,
			       source->query_count);
		return "jitdump";
	case OBJECT_KERNEL_JIT:
		return answer_with_own_name(source);
	default:
		return "none";
	}
}

static void consult(void *context, size_t index)
{
	const struct consultation *consultation = context;
	struct census *census = consultation->census;
	struct symbol_source *source = census_source(census, consultation->order[index].value);
	if (needs_perf_map(source)) {
		consult_perf_map(census, source);
		return;
	}

	struct binary *bin = source->example ? mapped_object_binary(source->example->object,
								    census->conversion->finder)
					     : NULL;
	if (bin)
		translate_to_elf(census, bin, source);
	if (make_queries(source) && source->example && source->query_count)
		source->origin = answer(census->conversion, bin, source);
}

// Returns whether an earlier source has the same map, and so will answer for this one.
static bool share_perf_map(const struct census *census, struct interner *firsts,
			   struct symbol_source *source)
{
	source->map_owner = perf_map_owner(census, source);

	struct symbol_source **first = interned_value(
		interner_add(firsts, &source->map_owner, sizeof(source->map_owner), NULL));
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

void naming_consult_sources(struct census *census)
{
	SCOPED(interner_release)
	struct interner firsts = { .value_size = sizeof(struct symbol_source *) };
	AUTO(free) struct keyed *order = memory_new(census->sources.count, sizeof(*order));
	struct consultation consultation = { census, order };
	size_t count = 0;

	for (size_t i = 0; order && i < census->sources.count; i++) {
		struct symbol_source *source = census_source(census, i);

		source->origin = "none";
		if (!needs_perf_map(source) || !share_perf_map(census, &firsts, source))
			order[count++] = (struct keyed){ UINT64_MAX - source->frames.count, i };
	}
	if (order && radix_sort(order, count))
		pool_for_each(census->conversion->converter->pool, count, consult, &consultation);
}
