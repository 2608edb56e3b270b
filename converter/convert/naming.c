#include "convert/naming.h"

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
			mapping_file_offset(frame->mapping, (struct vaddr){ frame->address });
		struct elf_addr address;

		entry->key = binary_locate(bin, offset, &address) ? address.value : NOWHERE;
	}
}

static bool make_queries(struct symbol_source *source)
{
	const struct keyed *frames = source->frames.items;
	size_t count = 0;

	if (!radix_sort(source->frames.items, source->frames.count))
		return false;
	for (size_t i = 0; i < source->frames.count; i++)
		count += !i || frames[i].key != frames[i - 1].key;
	source->queries = arena_new(&source->arena, count, sizeof(*source->queries));
	for (size_t i = 0; source->queries && i < source->frames.count; i++) {
		if (!i || frames[i].key != frames[i - 1].key)
			source->queries[source->query_count++].address = frames[i].key;
	}
	return source->queries;
}

static const char *answer_jit(const struct symbol_context *context, struct symbol_source *source)
{
	const struct mapping *mapping = source->example;

	if (mapping->jit_code) {
		jitdump_answer(context, mapping->jitdump, mapping->jit_code, source->queries,
			       source->query_count);
		return "jitdump";
	}
	if (perf_map_answer(context, mapping->pid, source->queries, source->query_count) ||
	    (mapping->mapped_by != mapping->pid &&
	     perf_map_answer(context, mapping->mapped_by, source->queries, source->query_count)))
		return "perf_map";
	return "none";
}

static const char *answer_with_own_name(struct symbol_source *source)
{
	const char *name = source->example->object->request.path;
	struct source_frame *frame = arena_new(&source->arena, 1, sizeof(*frame));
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
	const struct kernel_module module = { request->path, request->build_id, mapping->start,
					      mapping->limit - mapping->start };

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
		return answer_jit(&context, source);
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
	struct binary *bin = source->example ? mapped_object_binary(source->example->object,
								    census->conversion->finder)
					     : NULL;

	source->origin = "none";
	if (bin)
		translate_to_elf(census, bin, source);
	if (make_queries(source) && source->example && source->query_count)
		source->origin = answer(census->conversion, bin, source);
}

void naming_consult_sources(struct census *census)
{
	const size_t count = census->sources.count;
	AUTO(free) struct keyed *order = memory_new(count, sizeof(*order));
	struct consultation consultation = { census, order };

	for (size_t i = 0; order && i < count; i++)
		order[i] = (struct keyed){ UINT64_MAX - census_source(census, i)->frames.count, i };
	if (order && radix_sort(order, count))
		pool_for_each(census->conversion->converter->pool, count, consult, &consultation);
}
