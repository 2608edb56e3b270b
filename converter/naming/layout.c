#include "naming/layout.h"

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/files.h"

// Flipping it takes an address far from those of any process or kernel.
#define ASIDE (UINT64_C(1) << 62)
#define UPPER_HALF (UINT64_C(1) << 63)

static const struct warning_kind superseded_binary = {
	.name = "superseded_binary",
	.cause = "pprof's -disasm and -weblist would show other code, as another build is now at "
		 "the "
		 "path",
	.remedy = "convert with --disasm-for",
	.is_advice = true,
};

static void warn_of_superseded(const struct naming_context *context, const struct source_set *set)
{
	for (size_t i = 0; i < set->sources.count; i++) {
		const struct symbol_source *source = INTERNER_AT(&set->sources, i);
		const struct mapped_object *object =
			source->example ? source->example->object : NULL;
		const struct binary_match *match = object ? object->match : NULL;

		if (match && match->is_superseded && source->leaf_samples)
			warnings_add(context->symbols.warnings, &superseded_binary, "%s",
				     object->request.path);
	}
}

static void measure(struct layout *layout)
{
	const struct elf_file *file = binary_files(layout->chosen.binary)->in_role[ROLE_CODE];

	layout->lowest = UINT64_MAX;
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];
		if (segment->type != PT_LOAD)
			continue;
		layout->lowest = MIN(layout->lowest, segment->address.value);
		layout->limit = MAX(layout->limit,
				    saturating_add(segment->address.value, segment->memory_size));
	}
}

struct error *layout_choose(const struct naming_context *context, const struct source_set *set,
			    struct layout *ret)
{
	const struct disassembly_options *options = &context->options->disassembly;

	*ret = (struct layout){ .has_choice = options->binary };
	if (!options->binary) {
		if (options->is_possible)
			warn_of_superseded(context, set);
		return NULL;
	}
	TRY(chosen_binary_find(context, set, &ret->chosen));
	if (!ret->chosen.binary)
		return NULL;

	measure(ret);
	return options->supply(options->context, ret->chosen.binary, ret->chosen.name, &ret->file);
}

// Go's pprof takes a mapping to begin where the first executable segment's alignment does
// (loadAddress in its src/cmd/internal/objfile/elf.go), but the loader rounds down only to a page.
// They differ where lld has linked for pages of 64 KiB. Returns by how much.
static uint64_t missing_lead(const struct mapping *mapping)
{
	const struct binary *bin = mapping ? mapped_object_found(mapping->object) : NULL;
	const struct elf_file *file = bin ? binary_files(bin)->in_role[ROLE_CODE] : NULL;
	struct elf_addr start;

	if (!file || !binary_locate_code(bin, mapping->offset, mapping_size(mapping), &start))
		return 0;
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];
		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;

		const uint64_t address = segment->address.value;
		const uint64_t aligned = address - address % MAX(segment->alignment, 1);
		const uint64_t lead = start.value - aligned;
		const bool fits = lead <= mapping->offset.value && lead < mapping->start.value;
		return aligned <= start.value && start.value <= address && fits ? lead : 0;
	}
	return 0;
}

// No address's file offset changes. The standalone pprof would now take the mapping for that of the
// segment before, but in the upper half of addresses it always takes the one with .text
// (findProgramHeader in its internal/binutils/binutils.go). So the limit goes there.
static void begin_where_aligned(const struct mapping *mapping, struct profile_mapping *shown)
{
	const uint64_t lead = shown->limit < UPPER_HALF ? missing_lead(mapping) : 0;

	shown->start -= lead;
	shown->offset -= lead;
	shown->limit += lead ? UPPER_HALF : 0;
}

// What is added to the addresses of another binary, or to one that has no mapping.
static uint64_t shift_aside(const struct layout *layout, struct vaddr lowest, struct vaddr highest)
{
	const bool is_in_the_way = lowest.value < layout->limit && highest.value >= layout->lowest;

	return is_in_the_way ? (lowest.value ^ ASIDE) - lowest.value : 0;
}

static uint64_t shift_of(const struct layout *layout, const struct used_mapping *used)
{
	const struct mapping *mapping = used->mapping;

	if (mapping->limit.value == UINT64_MAX) // it stands for whatever no record covers
		return shift_aside(layout, used->lowest, used->highest);
	return shift_aside(layout, mapping->start, (struct vaddr){ mapping->limit.value - 1 });
}

void layout_place_mapping(const struct layout *layout, const struct used_mapping *used,
			  struct profile *profile, struct profile_mapping *shown,
			  struct profile_mapping_facts *facts)
{
	if (!layout->has_choice) {
		begin_where_aligned(used->mapping, shown);
		return;
	}
	if (chosen_binary_has(&layout->chosen, used->mapping)) {
		char id[BUILD_ID_TEXT_SIZE];
		build_id_format(&binary_info(layout->chosen.binary)->build_id, id);
		*shown =
			(struct profile_mapping){ .limit = UINT64_MAX,
						  .file = profile_add_string(profile, layout->file),
						  .build_id = profile_add_string(profile, id) };
		facts->main_rank =
			UINT32_MAX; // a binary on pprof's command line replaces the first
		return;
	}

	const uint64_t shift = shift_of(layout, used);
	shown->limit = saturating_add(shown->start + shift, shown->limit - shown->start);
	shown->start += shift;
	facts->main_rank = MIN(facts->main_rank, UINT32_MAX - 1);

	// Go 1.19's pprof would give this file's functions the samples at their link-time
	// addresses.
	const char *path = profile_string(profile, shown->file);
	if (*path != '/' || text_starts_with(path, "//"))
		return;

	AUTO(free) char *closed = memory_format("[not for disassembly]%s", path);
	shown->file = closed ? profile_add_string(profile, closed) : 0;
	facts->has_functions = true; // or pprof would try to open it, and complain
}

uint64_t layout_shift_of_jit(const struct layout *layout, const struct profile_mapping *jit)
{
	return shift_aside(layout, (struct vaddr){ jit->start }, (struct vaddr){ jit->limit - 1 });
}

uint64_t layout_place_address(const struct layout *layout, const struct used_mapping *used,
			      struct vaddr address, uint64_t asked)
{
	if (!layout->chosen.binary)
		return address.value;
	if (!used->mapping)
		return address.value + shift_aside(layout, address, address);
	if (!chosen_binary_has(&layout->chosen, used->mapping))
		return address.value + shift_of(layout, used);
	// An address in none of the segments was asked about as the limit itself.
	return MIN(layout->chosen.is_kernel ? address.value - layout->chosen.kernel_bias : asked,
		   UINT64_MAX - 1);
}

size_t layout_count_chosen(const struct profile *profile)
{
	size_t count = 0;

	for (uint32_t id = 1; id <= profile->mappings.count; id++)
		count += profile_mapping_facts(profile, id)->main_rank == UINT32_MAX;
	return count;
}
