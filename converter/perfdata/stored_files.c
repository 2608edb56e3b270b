#include "perfdata/stored_files.h"

#include <inttypes.h>
#include <simpleperf.pb-c.h>
#include <stdio.h>

#include "base/bisect.h"
#include "base/memory.h"

enum {
	SMALLEST_SYMBOL = sizeof(uint64_t) + sizeof(uint32_t) + 1,
	// Unpacking takes up to 50 times as much. A large library's entry has a few hundred KiB.
	MAX_FILE2_ENTRY_SIZE = 16 << 20,
};

static int compare_symbols(const void *left, const void *right)
{
	const struct stored_symbol *a = left, *b = right;

	RETURN_IF_ORDERED(COMPARE(a->address, b->address));
	RETURN_IF_ORDERED(COMPARE(a->size, b->size));
	return strcmp(a->name, b->name);
}

static void add_symbol(struct stored_files *files, struct stored_file *file,
		       struct stored_symbol symbol)
{
	symbol.name = symbol.size ? arena_strdup(&files->arena, symbol.name) : NULL;
	if (symbol.name && file->symbols)
		file->symbols[file->symbol_count++] = symbol;
}

static void add_file(struct stored_files *files, const char *path, struct stored_file file)
{
	if (file.kind > STORED_SYMBOL_MAP)
		return;

	struct interned *entry = INTERNER_ADD_ENTRY(&files->by_path, path, strlen(path), NULL);
	struct stored_file *kept = INTERNER_VALUE(&files->by_path, entry);
	if (!kept)
		return;

	file.path = entry->key;
	array_sort(file.symbols, file.symbol_count, sizeof(*file.symbols), compare_symbols);
	*kept = file;
	if (file.kind == STORED_KERNEL)
		files->kernel = kept;
}

//     | path | u32 kind | code address | u32 count | count x | address | u32 size | name | ...
//
// Newer versions end it with the code offset, or with where a file has its dex files.
static bool read_file_entry(struct stored_files *files, struct cursor in)
{
	const char *path = cursor_string(&in);
	struct stored_file file = { .kind = cursor_u32(&in) };

	file.code_address = cursor_u64(&in);

	const uint32_t count = cursor_u32(&in);
	if (count > in.left / SMALLEST_SYMBOL)
		return false;
	file.symbols = arena_new(&files->arena, count, sizeof(*file.symbols));
	for (uint32_t i = 0; i < count; i++) {
		struct stored_symbol symbol = { .address = cursor_u64(&in) };

		symbol.size = cursor_u32(&in);
		symbol.name = cursor_string(&in);
		add_symbol(files, &file, symbol);
	}
	file.code_offset = in.left && file.kind != STORED_DEX ? cursor_u64(&in) : STORED_NO_OFFSET;
	if (!in.overrun)
		add_file(files, path, file);
	return !in.overrun;
}

static void *allocate(void *arena, size_t size)
{
	return arena_new(arena, size, 1);
}

static void leave_to_arena(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

static bool read_file2_entry(struct stored_files *files, struct cursor in)
{
	SCOPED(arena_release) struct arena scratch = { 0 };
	ProtobufCAllocator allocator = { allocate, leave_to_arena, &scratch };
	const Simpleperf__File *entry =
		in.left <= MAX_FILE2_ENTRY_SIZE
			? simpleperf__file__unpack(&allocator, in.left, in.at)
			: NULL;
	if (!entry)
		return false;

	const Simpleperf__Placement *placement = entry->in_file ?: entry->in_memory;
	struct stored_file file = {
		.kind = entry->kind,
		.code_address = entry->code_address,
		.code_offset = placement ? placement->code_offset : STORED_NO_OFFSET,
		.symbols = arena_new(&files->arena, entry->n_symbols, sizeof(*file.symbols)),
	};
	for (size_t i = 0; i < entry->n_symbols; i++) {
		const Simpleperf__Symbol *symbol = entry->symbols[i];

		add_symbol(files, &file,
			   (struct stored_symbol){ symbol->address, symbol->size, symbol->name });
	}
	add_file(files, entry->path, file);
	return true;
}

// Each entry has its size before it, so a damaged one costs no other.
void stored_files_read(struct stored_files *files, bool is_file2, struct cursor *in)
{
	bool is_sound = true;

	while (in->left) {
		const struct cursor entry = cursor_split(in, cursor_u32(in));

		if (!entry.overrun)
			is_sound &= (is_file2 ? read_file2_entry : read_file_entry)(files, entry);
	}
	if (!is_sound)
		cursor_fail(in);
}

void stored_files_release(struct stored_files *files)
{
	interner_release(&files->by_path.table);
	arena_release(&files->arena);
}

const struct stored_file *stored_file_at(const struct stored_files *files, const char *path)
{
	return INTERNER_FIND_BYTES(&files->by_path, path, strlen(path));
}

const struct stored_file *stored_symbol_map(const struct stored_files *files, uint32_t pid)
{
	char path[sizeof("perf-4294967295.map")];

	snprintf(path, sizeof(path), "perf-%" PRIu32 ".map", pid);
	return stored_file_at(files, path);
}

const struct stored_symbol *stored_symbol_at(const struct stored_file *file, uint64_t address)
{
	const size_t below = BISECT(i, file->symbol_count, file->symbols[i].address <= address);
	const struct stored_symbol *symbol = below ? &file->symbols[below - 1] : NULL;

	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

uint64_t stored_file_locate(const struct stored_file *file, uint64_t offset, uint64_t distance)
{
	if (file->kind == STORED_DEX)
		return offset + distance;
	if (file->code_offset == STORED_NO_OFFSET)
		return file->code_address + distance;
	return file->code_address + (offset + distance - file->code_offset);
}
