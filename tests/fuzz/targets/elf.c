// An ELF file, as a program and as a kernel module: headers, symbols, stubs, DWARF and CFI.
#include "binary/packed_elf.h"
#include "binary/zip.h"
#include "harness.h"
#include "symbolize/binary_symbols.h"
#include "symbolize/kernel_module_file.h"
#include "unwind/site.h"

enum {
	QUERIES_PER_SITE = 8
};

static void ask_about(const struct symbol_context *context, struct binary *bin,
		      const struct elf_segment *code)
{
	SCOPED(site_cache_release) struct site_cache sites = { 0 };
	struct symbol_query queries[QUERY_COUNT];
	struct elf_addr address;

	binary_locate(bin, code->offset, &address);
	binary_locate_code(bin, code->offset, code->memory_size, &address);
	queries_spread(queries, code->address.value, code->memory_size / QUERY_COUNT + 1);
	binary_symbols_answer(context, bin, queries, QUERY_COUNT);
	queries_check(queries);
	for (size_t i = 0; i < QUERY_COUNT; i++)
		for (size_t depth = 0; depth < queries[i].frame_count; depth++)
			REQUIRE(*queries[i].frames[depth].name);
	for (size_t i = 0; binary_info(bin)->arch && i < QUERY_COUNT; i += QUERIES_PER_SITE)
		site_cache_get(&sites, &(struct site_query){
					       .binary = bin,
					       .arch = binary_info(bin)->arch,
					       .address = { queries[i].address },
					       .is_interrupted = i / QUERIES_PER_SITE % 2,
				       });
}

static void read_as_program(const struct elf_file *file, struct arena *arena)
{
	static const struct search_options search = { .symfs = SEED_FOLDER "/root" };
	const struct binary_request request = { .path = file->path, .is_explicit = true };
	SCOPED(warnings_release) struct warnings warnings;
	struct symbol_context context = { fuzz_pool(), .warnings = &warnings, .arena = arena };

	warnings_init(&warnings);
	require_success(binary_store_new(&search, fuzz_plugins(), 0, &context.store));
	require_success(binary_finder_new(context.store, &(struct recorded_machine){ 0 }, &warnings,
					  &context.finder));

	struct binary *bin = binary_finder_find(context.finder, &request)->binary;
	for (size_t i = 0, asked = 0; bin && asked < 2 && i < file->segment_count; i++) {
		const struct elf_segment *segment = &file->segments[i];

		if (segment->type != PT_LOAD)
			continue;
		text_check(binary_symbols_variable(bin, segment->address, arena));
		if (segment->flags & PF_X) {
			ask_about(&context, bin, segment);
			asked++;
		}
	}
	if (bin && kernel_module_file_has_lines(bin)) {
		struct symbol_query queries[QUERY_COUNT];

		queries_spread(queries, 0, 4);
		kernel_module_file_answer_lines(&context, bin, (struct vaddr){ 0 }, queries,
						QUERY_COUNT);
		queries_check(queries);
	}
	binary_finder_free(context.finder);
	binary_store_free(context.store);
}

void fuzz_one(struct cursor *in)
{
	static struct scratch_file input;
	SCOPED(arena_release) struct arena arena = { 0 };
	AUTO(elf_file_free) struct elf_file *file = NULL;
	struct symbol_query queries[QUERY_COUNT];

	const struct span bytes = cursor_span(in, in->left);
	struct zip_member member;
	const bool is_archive = zip_member_at(bytes, bytes.size / 2, &member);

	scratch_file_fill(&input, bytes);
	if (is_archive ? zip_open_elf(arena_format(&arena, "%s" ZIP_SEPARATOR "%.*s", input.path,
						   (int)member.name.size, member.name.data),
				      &file)
		       : packed_elf_open(input.path, &file))
		return;
	if (!file->owned_bytes) // only a module may be compressed
		read_as_program(file, &arena);
	if (file->type == ET_REL) {
		queries_spread(queries, 0, 4);
		kernel_module_file_answer(file, (struct vaddr){ 0 }, &arena, queries, QUERY_COUNT);
		queries_check(queries);
	}
}
