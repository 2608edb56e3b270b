#include "symbolize/dwarf/debug_info.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "binary/files.h"
#include "binary/symbols.h"
#include "symbolize/dwarf/reader.h"
#include "symbolize/dwarf/unit_index.h"

#define NO_UNIT UINT64_MAX

// The allowance for one binary. An ordinary one takes a step for each byte of the units that were
// hit.
enum {
	STEPS_PER_BYTE = 16,
	STEPS_PER_ADDRESS = 1 << 18,
};

// Kept with the binary.
struct debug_info {
	struct debug_source source;
	struct unit_index index;
};

// An object file's DWARF means nothing until it has been relocated.
static struct elf_file *usable_dwarf(const struct binary *bin)
{
	struct elf_file *file = binary_files_dwarf(binary_files(bin));

	return file && file->type != ET_REL ? file : NULL;
}

static void *debug_info_create(struct binary *bin)
{
	struct debug_info *info = memory_new(1, sizeof(*info));
	if (!info)
		return NULL;

	struct elf_file *file = usable_dwarf(bin);
	info->source = (struct debug_source){
		.bin = bin,
		.file = file,
		.sections = debug_sections_read(file, ""),
		.supplement = debug_sections_read(binary_files(bin)->in_role[ROLE_SUPPLEMENT], ""),
	};
	if (binary_info(bin)->arch)
		info->source.sections.mode_mask = binary_info(bin)->arch->mode_mask;
	unit_index_build(file, &info->source.sections, &info->index);
	binary_add_memory(bin, info->index.capacity * sizeof(*info->index.items));
	return info;
}

static void debug_info_destroy(void *attached)
{
	struct debug_info *info = attached;

	free(info->index.items);
	free(info);
}

static const struct binary_attachment debug_info_kind = { debug_info_create, debug_info_destroy };

// The parts are the debug file's sections, the dwz file's, and last the symbol table.
static void prepare_part(void *context, size_t index)
{
	struct binary *bin = context;
	struct elf_file *file = index < DEBUG_SECTION_COUNT
					? usable_dwarf(bin)
					: binary_files(bin)->in_role[ROLE_SUPPLEMENT];

	if (index < 2 * (size_t)DEBUG_SECTION_COUNT)
		elf_file_bytes(file, debug_section_name(index % DEBUG_SECTION_COUNT));
	else
		binary_function_at(bin, (struct elf_addr){ 0 });
}

void debug_info_prepare(struct binary *bin, struct pool *pool)
{
	if (!usable_dwarf(bin))
		return;
	pool_for_each(pool, 2 * DEBUG_SECTION_COUNT + 1, prepare_part, bin);
	binary_attach(bin, &debug_info_kind);
}

// Of several units that had a copy of a function, the linker kept the first one's.
static void assign_units(const struct unit_index *index, struct probes probes, uint64_t *allowance)
{
	for (size_t i = 0; *allowance && i < index->count; i++) {
		const struct unit_range *item = &index->items[i];
		for (struct probe *probe = probes_from(probes, item->range.start);
		     probe < probes.end && probe->address.value < item->range.end.value; probe++) {
			probe->unit_offset = MIN(probe->unit_offset, item->unit_offset);
			allowance_spend(allowance, 1);
		}
	}
}

static int compare_by_unit(const void *left, const void *right)
{
	const struct probe *a = left, *b = right;

	return a->unit_offset != b->unit_offset ? COMPARE(a->unit_offset, b->unit_offset)
						: COMPARE(a->address.value, b->address.value);
}

// The units that were hit, for workers to take one by one.
struct job {
	const struct debug_source *source;
	const struct symbol_context *context;
	struct probes *items;
	size_t count, capacity;
	_Atomic size_t next;
	uint64_t allowance;   // for each worker
	struct arena *arenas; // one for each worker
};

static bool group_by_unit(struct job *job, struct probes probes)
{
	array_sort(probes.first, (size_t)(probes.end - probes.first), sizeof(*probes.first),
		   compare_by_unit);
	for (struct probe *at = probes.first; at < probes.end && at->unit_offset != NO_UNIT;) {
		struct probe *first = at;
		while (at < probes.end && at->unit_offset == first->unit_offset)
			at++;
		if (!ARRAY_PUSH(job, (struct probes){ first, at }))
			return false;
	}
	return true;
}

// Units differ widely in size, so each worker takes the next when it is done. Each has its own
// arena and caches, and no two have the same probe, so the reading needs no lock.
static void work(void *context, size_t worker)
{
	struct job *job = context;
	if (job->next >= job->count)
		return;

	SCOPED(unit_reader_close) struct unit_reader reader;
	unit_reader_open(&reader, job->source, job->context, &job->arenas[worker], job->allowance);
	for (size_t i; (i = atomic_fetch_add(&job->next, 1)) < job->count;)
		unit_reader_answer(&reader, job->items[i]);
	if (!reader.allowance)
		dwarf_fault_warn(job->context, job->source->file->path, DWARF_TOO_MANY_STEPS);
}

static void answer_probes(const struct symbol_context *context, const struct debug_info *info,
			  struct probes probes)
{
	struct job job = { .source = &info->source,
			   .context = context,
			   .allowance = STEPS_PER_ADDRESS * (uint64_t)(probes.end - probes.first) };

	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		job.allowance += STEPS_PER_BYTE * (uint64_t)info->source.sections.bytes[i].size;
	assign_units(&info->index, probes, &job.allowance);
	size_t workers =
		group_by_unit(&job, probes) ? MIN(job.count, pool_threads(context->pool)) : 0;
	job.arenas = memory_new(workers, sizeof(*job.arenas));
	if (job.arenas) {
		pool_for_each(context->pool, workers, work, &job);
		for (size_t i = 0; i < workers; i++)
			arena_adopt(context->arena, &job.arenas[i]);
	}
	free(job.arenas);
	free(job.items);
}

bool debug_info_answer(const struct symbol_context *context, struct binary *bin,
		       struct symbol_query *queries, size_t count)
{
	if (!count || !usable_dwarf(bin))
		return false;

	debug_info_prepare(bin, context->pool);
	const struct debug_info *info = binary_attach(bin, &debug_info_kind);
	AUTO(free) struct probe *first = memory_new_raw(count, sizeof(*first));
	if (!info || !first)
		return false;
	dwarf_fault_warn(context, info->source.file->path, info->index.fault);

	struct probes probes = { first, first };
	for (struct symbol_query *query = queries; query < queries + count; query++)
		if (!query->frame_count)
			*probes.end++ = (struct probe){ .address = { query->address },
							.unit_offset = NO_UNIT,
							.query = query };
	answer_probes(context, info, probes);
	for (const struct probe *probe = first; probe < probes.end; probe++)
		if (probe->query->frame_count)
			return true;
	return false;
}
