#include "binary/symbols.h"

#include <errno.h>

#include "base/bisect.h"
#include "base/memory.h"
#include "base/radix_sort.h"
#include "base/text.h"
#include "binary/bounds.h"
#include "binary/elf_symbols.h"
#include "binary/packed_elf.h"
#include "binary/unsupported.h"

enum {
	MAX_SYMBOL_NESTING = 64, // bounds a lookup; symbols further out are not found
	// For the code of an unsized function, which is dropped if it lies in a later section.
	MAX_SECTIONS_SEARCHED = 256,
	ALIAS_PREFIX_SIZE = 4096, // as much of two names as is compared
};

// Where a binary's symbols are.
struct sources {
	struct elf_symbols tables[SYMBOLS_STATIC + 1];
	struct elf_file *minidebuginfo;
};

// Sorted by address, with one symbol for each.
struct symbol_index {
	struct symbol *items;
	size_t count, capacity;
};

// MiniDebugInfo is a compressed ELF file inside a stripped one. Its symbol table has the functions
// that .dynsym lacks.
static struct elf_file *open_minidebuginfo(struct elf_file *file)
{
	struct span packed = elf_file_bytes(file, ".gnu_debugdata");
	struct elf_file *inner = NULL;

	if (!packed.size)
		return NULL;

	int result = packed_elf_inflate(file->path, packed, &inner);
	if (result == FILE_INFLATES_TOO_FAR)
		file->damage = unsupported_fault(UNSUPPORTED_MINIDEBUGINFO_SIZE);
	else if (result == FILE_CORRUPT_PACKING)
		file->damage = "its MiniDebugInfo is corrupt";
	else if (result && result != ENOMEM)
		file->damage = "its MiniDebugInfo is not a sound ELF file";
	return inner;
}

static void *sources_create(struct binary *bin)
{
	struct elf_file *const *files = binary_files(bin)->in_role;
	struct sources *sources = memory_new(1, sizeof(*sources));
	if (!sources)
		return NULL;

	// A binary that has a debug file may have kept only some of its symbols.
	struct elf_symbols own = elf_symbols_static(files[ROLE_CODE]);
	struct elf_symbols detached = elf_symbols_static(files[ROLE_DEBUG]);
	sources->tables[SYMBOLS_STATIC] = detached.count > own.count ? detached : own;
	sources->tables[SYMBOLS_DYNAMIC] = elf_symbols_dynamic(bin);
	if (!sources->tables[SYMBOLS_STATIC].count)
		sources->minidebuginfo = open_minidebuginfo(files[ROLE_CODE]);
	if (sources->minidebuginfo) {
		sources->tables[SYMBOLS_MINIDEBUGINFO] = elf_symbols_static(sources->minidebuginfo);
		binary_add_memory(bin, sources->minidebuginfo->bytes.size);
	}
	return sources;
}

static void sources_destroy(void *attached)
{
	struct sources *sources = attached;

	elf_file_free(sources->minidebuginfo);
	free(sources);
}

static const struct binary_attachment sources_kind = { sources_create, sources_destroy };

bool binary_symbol_address(struct binary *bin, const char *name, struct elf_addr *ret)
{
	const struct sources *sources = binary_attach(bin, &sources_kind);

	for (size_t kind = 0; sources && kind < COUNT_OF(sources->tables); kind++) {
		for (size_t i = 0; i < sources->tables[kind].count; i++) {
			struct elf_symbol symbol = elf_symbols_get(&sources->tables[kind], i);
			if (symbol.section != SHN_UNDEF && !strcmp(symbol.name, name)) {
				ret->value = symbol.value;
				return true;
			}
		}
	}
	return false;
}

static const struct elf_section *section_of(const struct elf_file *file,
					    const struct elf_symbol *symbol)
{
	if (symbol->section == SHN_UNDEF || symbol->section >= SHN_LORESERVE ||
	    symbol->section >= file->section_count)
		return NULL;
	return &file->sections[symbol->section];
}

static uint64_t room_in(const struct elf_section *section, struct elf_addr address)
{
	if (!section || !(section->flags & SHF_EXECINSTR))
		return 0;
	return section->size - MIN(address.value - section->address.value, section->size);
}

// How far a function of unknown size may reach. A descriptor's own section is not that of its code.
static uint64_t room_in_section(const struct elf_file *file, const struct elf_section *own,
				struct elf_addr address)
{
	uint64_t room = room_in(own, address);

	for (size_t i = 0; !room && i < MIN(file->section_count, MAX_SECTIONS_SEARCHED); i++)
		room = room_in(&file->sections[i], address);
	return room;
}

// Assemblers' own labels, and the marks that tell code from data, name nothing.
static bool is_code_label(const struct elf_symbol *symbol, const struct elf_section *section)
{
	return symbol->type == STT_NOTYPE && section && (section->flags & SHF_EXECINSTR) &&
	       strncmp(symbol->name, ".L", 2) != 0;
}

static bool as_function(const struct binary *bin, const struct elf_file *file,
			const struct elf_symbol *entry, struct symbol *ret)
{
	const struct elf_section *section = section_of(file, entry);
	const struct p2p_arch *arch = binary_info(bin)->arch;

	if (entry->type != STT_FUNC && entry->type != STT_GNU_IFUNC &&
	    !is_code_label(entry, section))
		return false;
	// In an object file every section starts at 0, and .text is the one that gets mapped there.
	if (file->type == ET_REL && (!section || strcmp(section->name, ".text") != 0))
		return false;

	struct p2p_symbol symbol = {
		.name = entry->name,
		.address = entry->value,
		.size = entry->size,
		.type = entry->type,
		.other = entry->other,
	};
	if (arch && arch->adjust_symbol &&
	    !arch->adjust_symbol(binary_image_without_symbols(bin), &symbol))
		return false;
	// A plugin may only advance the name. Any other pointer might not last.
	if (symbol.name != entry->name && (uintptr_t)symbol.name - (uintptr_t)entry->name >=
						  strnlen(entry->name, ALIAS_PREFIX_SIZE))
		return false;
	if (entry->type == STT_NOTYPE && *symbol.name == '$')
		return false;
	ret->name = symbol.name;
	ret->address.value = symbol.address;
	ret->has_size = symbol.size;
	ret->size = symbol.size ? symbol.size : room_in_section(file, section, ret->address);
	ret->mode = symbol.mode;
	return ret->size;
}

static bool as_variable(const struct binary *bin, const struct elf_file *file,
			const struct elf_symbol *entry, struct symbol *ret)
{
	(void)bin;
	ret->name = entry->name;
	ret->address.value = entry->value;
	ret->size = entry->size;
	ret->has_size = true;
	return entry->type == STT_OBJECT && entry->size && file->type != ET_REL;
}

static int binding_rank(const struct symbol *symbol)
{
	return symbol->binding == STB_LOCAL ? 0 : 1;
}

static size_t leading_underscores(const char *name)
{
	size_t count = 0;

	while (count < UINT8_MAX && name[count] == '_')
		count++;
	return count;
}

static size_t length_without_version(const char *name)
{
	size_t length = strnlen(name, ALIAS_PREFIX_SIZE);
	const char *version = memchr(name, '@', length);

	return version ? (size_t)(version - name) : length;
}

// "malloc" before "__libc_malloc", and "free" before "cfree".
static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
	int order = COMPARE(b->has_size, a->has_size);

	if (!order)
		order = COMPARE(a->type == STT_NOTYPE, b->type == STT_NOTYPE);
	if (!order)
		order = COMPARE(binding_rank(b), binding_rank(a));
	if (!order)
		order = COMPARE(b->type == STT_GNU_IFUNC,
				a->type == STT_GNU_IFUNC); // not its resolver
	if (!order) // or it would pass for the function of the C library that calls it
		order = COMPARE(text_starts_with(b->name, "__vdso_"),
				text_starts_with(a->name, "__vdso_"));
	if (!order)
		order = COMPARE(leading_underscores(a->name), leading_underscores(b->name));
	if (!order)
		order = COMPARE(a->binding == STB_WEAK, b->binding == STB_WEAK);
	if (!order)
		order = COMPARE(length_without_version(a->name), length_without_version(b->name));
	if (!order)
		order = COMPARE(b->table, a->table);
	return (order ? order : strncmp(a->name, b->name, ALIAS_PREFIX_SIZE)) < 0;
}

// Not with qsort, which took longer than all else that a stripped binary needs.
static bool sort_by_address(struct symbol_index *index)
{
	AUTO(free) struct keyed *order = memory_new_raw(index->count, sizeof(*order));
	AUTO(free) struct symbol *unsorted = memory_new_raw(index->count, sizeof(*unsorted));

	if (!order || !unsorted)
		return false;
	for (size_t i = 0; i < index->count; i++) {
		unsorted[i] = index->items[i];
		order[i] = (struct keyed){ unsorted[i].address.value, i };
	}
	if (!radix_sort(order, index->count))
		return false;
	for (size_t i = 0; i < index->count; i++)
		index->items[i] = unsorted[order[i].value];
	return true;
}

// The innermost of `symbol` and those around it that covers `address`.
static const struct symbol *covering(const struct symbol *symbol, struct elf_addr address)
{
	for (unsigned depth = 0; depth < MAX_SYMBOL_NESTING; depth++) {
		if (address.value - symbol->address.value < symbol->size)
			return symbol;
		if (!symbol->enclosing)
			break;
		symbol -= symbol->enclosing;
	}
	return NULL;
}

// Keeps one name for an address, drops the labels within functions, and links nested symbols.
static void settle_overlaps(struct symbol_index *index)
{
	size_t kept = 0;

	for (size_t i = 0; i < index->count;) {
		struct symbol best = index->items[i];
		while (++i < index->count && index->items[i].address.value == best.address.value)
			if (is_better_alias(&index->items[i], &best))
				best = index->items[i];

		struct symbol *previous = kept ? &index->items[kept - 1] : NULL;
		if (previous && !previous->has_size)
			previous->size =
				MIN(previous->size, best.address.value - previous->address.value);
		const struct symbol *around = previous ? covering(previous, best.address) : NULL;
		if (around && !best.has_size)
			continue;
		best.enclosing = around ? (uint32_t)(&index->items[kept] - around) : 0;
		index->items[kept++] = best;
	}
	index->count = kept;
}

static void index_destroy(void *attached)
{
	struct symbol_index *index = attached;

	free(index->items);
	free(index);
}
DEFINE_AUTO(index_destroy, struct symbol_index)

static void *index_create(struct binary *bin,
			  bool (*accept)(const struct binary *, const struct elf_file *,
					 const struct elf_symbol *, struct symbol *))
{
	const struct sources *sources = binary_attach(bin, &sources_kind);
	AUTO(index_destroy) struct symbol_index *index = memory_new(1, sizeof(*index));
	if (!sources || !index)
		return NULL;

	for (size_t kind = 0; kind < COUNT_OF(sources->tables); kind++) {
		const struct elf_symbols *table = &sources->tables[kind];
		for (size_t i = 0; i < table->count; i++) {
			struct elf_symbol entry = elf_symbols_get(table, i);
			struct symbol symbol = { .type = entry.type,
						 .binding = entry.binding,
						 .other = entry.other,
						 .table = (uint8_t)kind };
			if (entry.type == STT_FUNC && entry.has_lost_name)
				table->file->damage = unreadable_symbols;
			if (entry.section == SHN_UNDEF || entry.section == SHN_ABS ||
			    !accept(bin, table->file, &entry, &symbol) || !*symbol.name)
				continue;
			if (!ARRAY_PUSH(index, symbol))
				return NULL;
		}
	}
	if (!sort_by_address(index))
		return NULL;
	settle_overlaps(index);
	index->count = bound_unsized_symbols(bin, index->items, index->count);
	binary_add_memory(bin, index->capacity * sizeof(*index->items));
	return TAKE(index);
}

static void *functions_create(struct binary *bin)
{
	return index_create(bin, as_function);
}

static void *variables_create(struct binary *bin)
{
	return index_create(bin, as_variable);
}

static const struct symbol *index_find(const struct symbol_index *index, struct elf_addr address)
{
	size_t below =
		BISECT(i, index ? index->count : 0, index->items[i].address.value <= address.value);

	return below ? covering(&index->items[below - 1], address) : NULL;
}

const struct symbol *binary_function_at(struct binary *bin, struct elf_addr address)
{
	static const struct binary_attachment kind = { functions_create, index_destroy };

	return index_find(binary_attach(bin, &kind), address);
}

const struct symbol *binary_function_starting_at(struct binary *bin, struct elf_addr address)
{
	const struct symbol *symbol = binary_function_at(bin, address);

	return symbol && symbol->address.value == address.value ? symbol : NULL;
}

const struct symbol *binary_variable_at(struct binary *bin, struct elf_addr address)
{
	static const struct binary_attachment kind = { variables_create, index_destroy };

	return index_find(binary_attach(bin, &kind), address);
}
