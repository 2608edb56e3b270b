#include "symbolize/kernel_module_file.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "binary/id_tree.h"
#include "binary/inflate.h"

enum {
	MAX_MODULE_SIZE = 256 << 20 // once inflated
};

#define NOT_PLACED UINT64_MAX

// Returns 0, ENOSPC if `*size` is too small, or another result of elf_file_open().
typedef int inflate_function(struct span packed, void *bytes, size_t *size);

static int inflate_gzip(struct span packed, void *bytes, size_t *size)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	if (!state)
		return ENOMEM;

	enum libdeflate_result result =
		libdeflate_gzip_decompress(state, packed.data, packed.size, bytes, *size, size);
	libdeflate_free_decompressor(state);
	if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
		return ENOSPC;
	return result == LIBDEFLATE_SUCCESS ? 0 : FILE_NOT_ELF;
}

static int inflate_zstd(struct span packed, void *bytes, size_t *size)
{
	*size = ZSTD_decompress(bytes, *size, packed.data, packed.size);
	switch (ZSTD_getErrorCode(*size)) {
	case ZSTD_error_no_error:
		return 0;
	case ZSTD_error_dstSize_tooSmall:
		return ENOSPC;
	case ZSTD_error_memory_allocation:
		return ENOMEM;
	default:
		return FILE_NOT_ELF;
	}
}

// Neither format need state the size truly, so room is added until it is enough.
static int open_inflated(const char *path, struct span packed, inflate_function *inflate,
			 struct elf_file **ret)
{
	for (size_t room = MIN(packed.size, MAX_MODULE_SIZE); room < MAX_MODULE_SIZE;) {
		size_t size = room = MIN(room * 8, MAX_MODULE_SIZE);
		AUTO(free) void *bytes = memory_new_raw(room, 1);
		int result = bytes ? inflate(packed, bytes, &size) : ENOMEM;

		if (result == ENOMEM)
			memory_note_failure();
		if (result != ENOSPC)
			return result ? result : elf_file_adopt(path, TAKE(bytes), size, ret);
	}
	return EFBIG;
}

static bool has_magic(struct span bytes, const char *magic)
{
	return bytes.size >= strlen(magic) && !memcmp(bytes.data, magic, strlen(magic));
}

static int open_module(const char *path, struct elf_file **ret)
{
	SCOPED(mapped_file_close) struct mapped_file packed;
	int result = mapped_file_open(path, &packed);
	void *bytes = NULL;
	size_t size = 0;

	if (result)
		return result;
	if (has_magic(packed.bytes, "\x1f\x8b"))
		return open_inflated(path, packed.bytes, inflate_gzip, ret);
	if (has_magic(packed.bytes, "\x28\xb5\x2f\xfd"))
		return open_inflated(path, packed.bytes, inflate_zstd, ret);
	if (!has_magic(packed.bytes, "\xfd\x37zXZ"))
		return elf_file_open(path, ret);
	if (inflate_xz(packed.bytes, &bytes, &size))
		return FILE_NOT_ELF;
	return bytes ? elf_file_adopt(path, bytes, size, ret) : ENOMEM;
}

// Takes `candidate`, which may be NULL.
static struct elf_file *try_path(struct kernel_lists *lists, const struct build_id *id,
				 char *candidate)
{
	AUTO(free) char *path = candidate;
	AUTO(elf_file_free) struct elf_file *file = NULL;
	if (!path)
		return NULL;

	int result = open_module(path, &file);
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
	const char *root = search->symfs ? search->symfs : "";
	const struct build_id *id = &module->build_id;
	struct elf_file *file = NULL;

	if (*module->path == '/')
		file = try_path(lists, id, memory_format("%s%s", root, module->path));
	if (file || !id->size)
		return file;

	AUTO(free) char *entry = binary_store_cache_entry(lists->store, id);
	if (entry)
		file = try_path(lists, id, memory_format("%s/elf", entry));
	for (size_t i = 0; !file && i < search->debug_dir_count; i++)
		file = try_path(lists, id, id_tree_path(search->debug_dirs[i], id, ".debug"));

	AUTO(free) char *system = file ? NULL : memory_format("%s/usr/lib/debug", root);
	return system ? try_path(lists, id, id_tree_path(system, id, ".debug")) : file;
}

// The kernel lays out the lasting code sections first, in the file's order. It sizes stubs only
// when loading, so the place of whatever follows those is unknown.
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

struct listing {
	char *items;
	size_t count, capacity;
};

static bool list_symbol(struct listing *listing, uint64_t offset, const char *type,
			const char *name)
{
	AUTO(free) char *line = memory_format("%" PRIx64 " %s %.1024s\n", offset, type, name);
	size_t size = line ? strlen(line) : 0;

	if (!line || listing->count > KALLSYMS_MAX_SIZE ||
	    !ARRAY_RESERVE(listing, listing->count + size) || !listing->items)
		return false;
	memcpy(listing->items + listing->count, line, size);
	listing->count += size;
	return true;
}

// Writes what kallsyms would say of the module if it lay at 0, so that both give the same names.
static bool list_symbols(struct elf_file *file, const uint64_t *offsets, struct listing *listing)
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

	bool has_functions = listing->count;
	for (size_t i = 0; i < file->section_count; i++)
		if (offsets[i] != NOT_PLACED &&
		    !list_symbol(listing, offsets[i] + file->sections[i].size, "d", "end"))
			return false;
	return has_functions;
}

bool kernel_module_file_answer(struct elf_file *file, uint64_t start, struct arena *arena,
			       struct symbol_query *queries, size_t count)
{
	AUTO(free) uint64_t *offsets = memory_new(file->section_count, sizeof(*offsets));
	SCOPED(kallsyms_release) struct kallsyms list = { 0 };
	struct listing listing = { 0 };

	if (!offsets)
		return false;
	place_sections(file, offsets);

	bool is_listed =
		list_symbols(file, offsets, &listing) &&
		kallsyms_parse((struct span){ (uint8_t *)listing.items, listing.count }, &list);
	if (is_listed)
		kallsyms_answer(&list, 0, start, arena, queries, count);
	free(listing.items);
	return is_listed;
}
