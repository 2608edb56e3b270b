#include "symbolize/kernel_module_file.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "binary/id_tree.h"
#include "binary/packed_elf.h"

#define NOT_PLACED UINT64_MAX

// Takes `candidate`, which may be NULL.
static struct elf_file *try_path(struct kernel_lists *lists, const struct build_id *id,
				 char *candidate)
{
	AUTO(free) char *path = candidate;
	AUTO(elf_file_free) struct elf_file *file = NULL;
	if (!path)
		return NULL;

	int result = packed_elf_open(path, &file);
	const char *problem = NULL;
	if (result || !file)
		problem = elf_file_problem(result);
	else if (id->size && !build_id_matches(id, &file->build_id))
		problem = "has another build ID";
	else if (file->type != ET_REL || !elf_symbols_static(file).count)
		problem = "is not a module with symbols";
	kernel_lists_note(lists, path, problem ? problem : "used");
	return problem ? NULL : TAKE(file);
}

struct elf_file *kernel_module_file_find(struct kernel_lists *lists,
					 const struct kernel_module *module)
{
	const struct search_options *search = binary_store_search(lists->store);
	const char *root = search_root(search);
	const struct build_id *id = &module->build_id;
	struct elf_file *file = NULL;

	if (*module->path == '/')
		file = try_path(lists, id, memory_format("%s%s", root, module->path));
	if (file || !id->size)
		return file;

	AUTO(free) char *entry = binary_store_cache_entry(lists->store, id);
	file = try_path(lists, id, id_tree_cached_file(entry, "elf"));
	for (size_t i = 0; !file && i < search->debug_dir_count; i++)
		file = try_path(lists, id, id_tree_path(search->debug_dirs[i], id, ".debug"));

	AUTO(free) char *system = file ? NULL : memory_format("%s/usr/lib/debug", root);
	return system ? try_path(lists, id, id_tree_path(system, id, ".debug")) : file;
}

// The kernel lays out the lasting code sections first, in the file's order. It sizes stubs only
// when loading, so the place of whatever follows those is unknown. See layout_sections() in Linux's
// kernel/module/main.c.
static void place_sections(const struct elf_file *file, uint64_t *offsets)
{
	const uint64_t code = SHF_ALLOC | SHF_EXECINSTR;
	uint64_t end = 0;
	bool is_known = true;

	for (size_t i = 0; i < file->section_count; i++) {
		const struct elf_section *section = &file->sections[i];
		bool is_kept = (section->flags & code) == code &&
			       !text_starts_with(section->name, ".init");

		if (is_kept && (text_starts_with(section->name, ".plt") ||
				text_starts_with(section->name, ".stubs") ||
				!strcmp(section->name, ".text.ftrace_trampoline")))
			is_known = false;
		offsets[i] = NOT_PLACED;
		if (is_kept && is_known) {
			offsets[i] = end + -end % MAX(section->alignment, 1);
			end = offsets[i] + section->size;
		}
	}
}

static bool list_symbol(struct buffer *listing, uint64_t offset, const char *type, const char *name)
{
	AUTO(free) char *line = memory_format("%" PRIx64 " %s %.1024s\n", offset, type, name);

	return line && listing->count <= KALLSYMS_MAX_SIZE && buffer_append_text(listing, line);
}

// Writes what kallsyms would say of the module if it lay at 0, so that both give the same names.
static bool list_symbols(struct elf_file *file, const uint64_t *offsets, struct buffer *listing)
{
	struct elf_symbols symbols = elf_symbols_static(file);

	for (size_t i = 0; i < symbols.count; i++) {
		struct elf_symbol symbol = elf_symbols_get(&symbols, i);
		const char *type = symbol.binding == STB_LOCAL	? "t"
				   : symbol.binding == STB_WEAK ? "W"
								: "T";

		if (*symbol.name && symbol.section < file->section_count &&
		    offsets[symbol.section] != NOT_PLACED &&
		    (symbol.type == STT_FUNC || symbol.type == STT_NOTYPE) &&
		    !list_symbol(listing, offsets[symbol.section] + symbol.value, type,
				 symbol.name))
			return false;
	}

	// A data symbol after each section keeps its last function from running on.
	bool has_functions = listing->count;
	for (size_t i = 0; i < file->section_count; i++)
		if (offsets[i] != NOT_PLACED &&
		    !list_symbol(listing, offsets[i] + file->sections[i].size, "d", "end"))
			return false;
	return has_functions;
}

bool kernel_module_file_answer(struct elf_file *file, struct vaddr start, struct arena *arena,
			       struct symbol_query *queries, size_t count)
{
	AUTO(free) uint64_t *offsets = memory_new(file->section_count, sizeof(*offsets));
	SCOPED(kallsyms_release) struct kallsyms list = { 0 };
	SCOPED(buffer_release) struct buffer listing = { 0 };

	if (!offsets)
		return false;
	place_sections(file, offsets);

	bool is_listed = list_symbols(file, offsets, &listing) &&
			 kallsyms_parse(buffer_span(&listing), &list);
	if (is_listed)
		kallsyms_answer(&list, 0, start.value, arena, queries, count);
	return is_listed;
}
