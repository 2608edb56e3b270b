#include "symbolize/binary_symbols.h"

#include "binary/files.h"
#include "binary/symbols.h"
#include "symbolize/demangle.h"
#include "symbolize/dwarf/debug_info.h"
#include "symbolize/gopclntab.h"
#include "symbolize/names.h"
#include "symbolize/stubs.h"

// From worst to best.
enum source {
	SOURCE_NONE,
	SOURCE_DYNSYM,
	SOURCE_MINIDEBUGINFO,
	SOURCE_SYMTAB,
	SOURCE_GOPCLNTAB,
	SOURCE_DWARF,
};

static const char *const source_names[] = {
	[SOURCE_NONE] = "none",
	[SOURCE_DYNSYM] = "dynsym",
	[SOURCE_MINIDEBUGINFO] = "minidebuginfo",
	[SOURCE_SYMTAB] = "symtab",
	[SOURCE_GOPCLNTAB] = "gopclntab",
	[SOURCE_DWARF] = "dwarf",
};

static const enum source table_sources[] = {
	[SYMBOLS_DYNAMIC] = SOURCE_DYNSYM,
	[SYMBOLS_MINIDEBUGINFO] = SOURCE_MINIDEBUGINFO,
	[SYMBOLS_STATIC] = SOURCE_SYMTAB,
};

void binary_symbols_prepare(struct binary *bin, struct pool *pool)
{
	debug_info_prepare(bin, pool);
	binary_function_at(bin, (struct elf_addr){ 0 });
}

static enum source answer_from_symbols(struct binary *bin, struct symbol_query *queries,
				       size_t count, struct arena *arena)
{
	const struct symbol *named = NULL; // the one that `frames` is for
	const struct source_frame *frames = NULL;
	enum source best = SOURCE_NONE;

	for (struct symbol_query *query = queries; query < queries + count; query++) {
		if (query->frame_count)
			continue;

		struct elf_addr address = { query->address };
		const struct symbol *symbol = binary_function_at(bin, address);
		struct source_frame frame = { .file = "" };
		// A symbol without a size may only seem to reach over the stubs that follow it.
		if ((!symbol || !symbol->has_size) && stub_name(bin, address, arena, &frame)) {
			named = NULL;
			frames = arena_copy(arena, &frame, sizeof(frame));
			best = MAX(best, SOURCE_DYNSYM);
		} else if (!symbol) {
			continue;
		} else if (symbol != named) {
			named = symbol;
			frame_name_from_symbol(&frame, symbol->name, arena);
			frames = arena_copy(arena, &frame, sizeof(frame));
			best = MAX(best, table_sources[symbol->table]);
		}
		query->frames = frames;
		query->frame_count = frames ? 1 : 0;
	}
	return best;
}

static void warn_of_damage(struct binary_finder *finder, const struct binary *bin)
{
	for (size_t role = 0; role < ROLE_COUNT; role++) {
		const struct elf_file *file = binary_files(bin)->in_role[role];
		const char *damage = file ? file->damage : NULL;
		if (damage)
			binary_finder_warn_damaged(finder, file->path, damage);
	}
}

const char *binary_symbols_answer(const struct symbol_context *context, struct binary *bin,
				  struct symbol_query *queries, size_t count)
{
	enum source best = SOURCE_NONE;

	if (debug_info_answer(context, bin, queries, count))
		best = SOURCE_DWARF;
	if (gopclntab_answer(context, bin, queries, count))
		best = MAX(best, SOURCE_GOPCLNTAB);

	enum source table = answer_from_symbols(bin, queries, count, context->arena);
	warn_of_damage(context->finder, bin);
	return source_names[MAX(best, table)];
}

const char *binary_symbols_variable(struct binary *bin, struct elf_addr address,
				    struct arena *arena)
{
	const struct symbol *symbol = binary_variable_at(bin, address);
	const char *name = symbol ? symbol_without_version(symbol->name, arena) : NULL;
	const char *readable = name ? demangle(name, arena) : NULL;

	return readable ? readable : name;
}
