#include "symbolize/kernel_module_file.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "symbolize/binary_symbols.h"
#include "symbolize/kallsyms.h"
#include "symbolize/kernel_module_link.h"

#define NOT_PLACED UINT64_MAX

enum {
	// Where the copy that is linked for its DWARF begins. 0 would pass for discarded code.
	LINK_ADDRESS = 1 << 16
};

static const struct warning_kind unlinked_module = {
	.name = "unsupported_module",
	.cause = "kernel modules without lines, as libdw cannot relocate their debug information",
	.is_advice = true,
};

// Kept with the module's binary.
struct linked_module {
	struct binary *binary; // NULL without DWARF, or with a `problem`
	const char *problem;
	uint64_t size; // of the code whose place is known
};

const struct binary_match *kernel_module_file_find(struct binary_finder *finder, const char *path,
						   struct build_id id)
{
	return binary_finder_find(finder, &(struct binary_request){ .path = path, .build_id = id });
}

struct elf_file *kernel_module_file_symbols(const struct binary *bin)
{
	for (size_t role = ROLE_CODE; role <= ROLE_DEBUG; role++) {
		struct elf_file *file = binary_files(bin)->in_role[role];
		if (file && file->type == ET_REL && elf_symbols_static(file).count)
			return file;
	}
	return NULL;
}

// The kernel lays out the lasting code sections first, in the file's order. It sizes stubs only
// when loading, so the place of whatever follows those is unknown. See layout_sections() in Linux's
// kernel/module/main.c. Returns the end of what was placed.
static uint64_t place_sections(const struct elf_file *file, uint64_t *offsets)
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
	return end;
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

// The code that has no known place goes after the rest, where no query reaches it.
static void link_module(struct binary *bin, struct elf_file *file, struct linked_module *ret)
{
	AUTO(free) uint64_t *addresses = memory_new(file->section_count, sizeof(*addresses));
	SCOPED(binary_files_release) struct binary_files files = { 0 };
	if (!addresses)
		return;

	uint64_t end = ret->size = place_sections(file, addresses);
	for (size_t i = 0; i < file->section_count; i++) {
		const bool is_code = file->sections[i].flags & SHF_EXECINSTR;

		if (is_code && addresses[i] == NOT_PLACED) {
			addresses[i] = end;
			end += file->sections[i].size;
		}
		addresses[i] = is_code ? LINK_ADDRESS + addresses[i] : 0;
	}
	files.in_role[ROLE_CODE] = kernel_module_link(file, addresses, &ret->problem);
	if (!files.in_role[ROLE_CODE])
		return;
	binary_add_memory(bin, files.in_role[ROLE_CODE]->bytes.size);
	ret->binary = binary_new(&files, NULL);
}

static void *linked_module_create(struct binary *bin)
{
	struct linked_module *linked = memory_new(1, sizeof(*linked));

	if (linked)
		link_module(bin, binary_files_dwarf(binary_files(bin)), linked);
	return linked;
}

static void linked_module_destroy(void *attached)
{
	struct linked_module *linked = attached;

	binary_free(linked->binary);
	free(linked);
}

bool kernel_module_file_has_lines(const struct binary *bin)
{
	const struct elf_file *file = binary_files_dwarf(binary_files(bin));

	return file && file->type == ET_REL;
}

void kernel_module_file_answer_lines(const struct symbol_context *context, struct binary *bin,
				     struct vaddr start, struct symbol_query *queries, size_t count)
{
	static const struct binary_attachment kind = { linked_module_create,
						       linked_module_destroy };
	const struct elf_file *file = binary_files_dwarf(binary_files(bin));
	const struct linked_module *linked = binary_attach(bin, &kind);
	AUTO(free) struct symbol_query *moved = memory_new(count, sizeof(*moved));
	size_t moved_count = 0;

	if (file->damage)
		binary_finder_warn_damaged(context->finder, file->path, file->damage);
	else if (linked && linked->problem)
		warnings_add(context->warnings, &unlinked_module, "%s (%s)", file->path,
			     linked->problem);
	if (!moved || !linked || !linked->binary)
		return;

	for (; count && queries->address < start.value; count--)
		queries++;
	for (; moved_count < count && queries[moved_count].address - start.value < linked->size;
	     moved_count++)
		moved[moved_count].address =
			queries[moved_count].address - start.value + LINK_ADDRESS;
	binary_symbols_answer(context, linked->binary, moved, moved_count);
	for (size_t i = 0; i < moved_count; i++) {
		if (!moved[i].frame_count || !*moved[i].frames->file)
			continue;
		queries[i].frames = moved[i].frames;
		queries[i].frame_count = moved[i].frame_count;
	}
}
