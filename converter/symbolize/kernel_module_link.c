#include "symbolize/kernel_module_link.h"

#include <elfutils/libdwfl.h>
#include <errno.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "binary/elf_symbols.h"
#include "symbolize/dwarf/sections.h"

enum {
	CONTENTS_ALIGNMENT = 8,
};

DEFINE_AUTO(dwfl_end, Dwfl)
DEFINE_AUTO(elf_end, Elf)

// A section of the copy. Each keeps its index, to which symbols and relocations refer.
struct part {
	struct elf_section *original; // NULL for a mere placeholder
	struct span contents;
	uint64_t offset;
	uint32_t name;
	bool has_relocations;
};

//     | ELF header | section headers | the parts' contents |
struct copy {
	struct elf_file *module;
	const uint64_t *addresses;
	struct part *parts; // the module's sections, and last their names
	size_t part_count;
	struct buffer names;
	uint8_t *bytes;
	size_t size;
};

static void copy_release(struct copy *copy)
{
	free(copy->parts);
	free(copy->bytes);
	buffer_release(&copy->names);
}

static struct part *part_for(const struct copy *copy, const struct elf_section *section)
{
	return &copy->parts[section - copy->module->sections];
}

static bool keep(struct copy *copy, struct elf_section *section, const char *name)
{
	if (!section)
		return true;
	*part_for(copy, section) = (struct part){ section, elf_section_bytes(copy->module, section),
						  .name = (uint32_t)copy->names.count };
	return buffer_append(&copy->names, name, strlen(name) + 1);
}

static bool choose_parts(struct copy *copy, struct elf_section *symbols)
{
	struct elf_file *module = copy->module;
	bool ok = buffer_append(&copy->names, "", 1) && keep(copy, symbols, ".symtab") &&
		  keep(copy, &module->sections[symbols->link], ".strtab");

	for (enum debug_section i = 0; ok && i < DEBUG_SECTION_COUNT; i++)
		ok = keep(copy, elf_file_section(module, debug_section_name(i)),
			  debug_section_name(i));
	for (size_t i = 0; ok && i < module->section_count; i++) {
		struct elf_section *section = &module->sections[i];
		if ((section->type != SHT_RELA && section->type != SHT_REL) ||
		    section->info >= module->section_count)
			continue;

		struct part *target = &copy->parts[section->info];
		if (!target->original || target->original->type != SHT_PROGBITS ||
		    target->has_relocations)
			continue;
		target->has_relocations = true;
		ok = keep(copy, section, ".rel");
	}
	copy->parts[module->section_count].contents = buffer_span(&copy->names);
	return ok;
}

// Returns where the next field goes.
static uint8_t *put(const struct copy *copy, uint8_t *at, unsigned size, uint64_t value)
{
	for (unsigned i = 0; i < size; i++)
		at[copy->module->big_endian ? size - 1 - i : i] = (uint8_t)(value >> 8 * i);
	return at + size;
}

#define SIZE_IN(file, type) ((file)->word_size == 8 ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

// Both classes have the fields of these two headers in the same order.
static uint8_t *put_file_header(const struct copy *copy)
{
	const struct elf_file *module = copy->module;
	uint8_t *at = mempcpy(copy->bytes, module->bytes.data, EI_NIDENT);

	at = put(copy, at, 2, ET_REL);
	at = put(copy, at, 2, module->machine);
	at = put(copy, at, 4, EV_CURRENT);
	at += 2 * (size_t)module->word_size; // no entry point, and no segments
	at = put(copy, at, module->word_size, SIZE_IN(module, Ehdr));
	at = put(copy, at, 4, module->flags);
	at = put(copy, at, 2, SIZE_IN(module, Ehdr));
	at = put(copy, at + 4, 2, SIZE_IN(module, Shdr));
	at = put(copy, at, 2, copy->part_count);
	return put(copy, at, 2, copy->part_count - 1);
}

static size_t entry_size(const struct elf_file *module, uint32_t type)
{
	switch (type) {
	case SHT_SYMTAB:
		return SIZE_IN(module, Sym);
	case SHT_RELA:
		return SIZE_IN(module, Rela);
	case SHT_REL:
		return SIZE_IN(module, Rel);
	default:
		return 0;
	}
}

static uint8_t *put_section_header(const struct copy *copy, uint8_t *at, size_t index)
{
	static const struct elf_section names = { .type = SHT_STRTAB };
	const struct elf_file *module = copy->module;
	const bool is_names = index == module->section_count;
	const struct elf_section *section = is_names ? &names : &module->sections[index];
	const struct part *part = &copy->parts[index];
	const bool has_contents = is_names || part->original;
	const uint32_t type = has_contents || !index ? section->type : SHT_NOBITS;
	const unsigned word = module->word_size;

	at = put(copy, at, 4, part->name);
	at = put(copy, at, 4, type);
	at = put(copy, at, word, has_contents ? 0 : section->flags & (SHF_ALLOC | SHF_EXECINSTR));
	at = put(copy, at, word, has_contents ? 0 : copy->addresses[index]);
	at = put(copy, at, word, part->offset);
	at = put(copy, at, word, has_contents ? part->contents.size : section->size);
	at = put(copy, at, 4, section->link);
	at = put(copy, at, 4, section->info);
	at = put(copy, at, word, 1);
	return put(copy, at, word, entry_size(module, type));
}

static bool write_copy(struct copy *copy)
{
	copy->size = SIZE_IN(copy->module, Ehdr) + copy->part_count * SIZE_IN(copy->module, Shdr);
	for (struct part *part = copy->parts; part < copy->parts + copy->part_count; part++) {
		part->offset = copy->size + -copy->size % CONTENTS_ALIGNMENT;
		copy->size = part->offset + part->contents.size;
	}
	copy->bytes = memory_new(copy->size, 1);
	if (!copy->bytes)
		return false;

	uint8_t *at = put_file_header(copy);
	for (size_t i = 0; i < copy->part_count; i++) {
		const struct part *part = &copy->parts[i];

		at = put_section_header(copy, at, i);
		if (part->contents.size)
			memcpy(copy->bytes + part->offset, part->contents.data,
			       part->contents.size);
	}
	return true;
}

#define SYMBOL_FIELD(copy, table, index, field)                                   \
	((copy)->bytes + (table)->offset + (index)*SIZE_IN((copy)->module, Sym) + \
	 ((copy)->module->word_size == 8 ? offsetof(Elf64_Sym, field)             \
					 : offsetof(Elf32_Sym, field)))

// Only the places of variables refer to imports, but libdw would fail for want of their addresses.
static void define_imports(const struct copy *copy, const struct part *table)
{
	const struct elf_symbols symbols = elf_symbols_static(copy->module);

	for (size_t i = 1; i < symbols.count; i++) {
		const uint16_t section = elf_symbols_get(&symbols, i).section;

		if (section == SHN_UNDEF || section >= copy->module->section_count)
			put(copy, SYMBOL_FIELD(copy, table, i, st_shndx), 2, SHN_ABS);
	}
}

// Until now, a symbol's value has been an offset in its section.
static void move_symbols(const struct copy *copy, const struct part *table)
{
	const struct elf_symbols symbols = elf_symbols_static(copy->module);

	for (size_t i = 1; i < symbols.count; i++) {
		const struct elf_symbol symbol = elf_symbols_get(&symbols, i);

		if (symbol.section < copy->module->section_count)
			put(copy, SYMBOL_FIELD(copy, table, i, st_value), copy->module->word_size,
			    symbol.value + copy->addresses[symbol.section]);
	}
}

// libdw takes over the handle that its module's user data holds.
static int give_copy(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
		     char **path, Elf **ret)
{
	(void)module, (void)name, (void)base, (void)path;
	*ret = TAKE(*(Elf **)*data);
	return -1;
}

static int find_no_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			const char *path, const char *link, GElf_Word checksum, char **ret)
{
	(void)module, (void)data, (void)name, (void)base, (void)path, (void)link, (void)checksum;
	(void)ret;
	return -1;
}

// Asked about the sections that have no address, which hold data.
static int leave_at_zero(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			 const char *section, GElf_Word index, const GElf_Shdr *header,
			 Dwarf_Addr *ret)
{
	(void)module, (void)data, (void)name, (void)base, (void)section, (void)index, (void)header;
	*ret = 0;
	return 0;
}

// In place: libelf does not copy the contents of a file in memory.
static bool relocate(const struct copy *copy, const char **problem)
{
	static const Dwfl_Callbacks callbacks = { give_copy, find_no_file, leave_at_zero, NULL };
	Dwarf_Addr bias;
	void **data;

	errno = 0;
	AUTO(elf_end) Elf *elf = elf_memory((char *)copy->bytes, copy->size);
	AUTO(dwfl_end) Dwfl *session = dwfl_begin(&callbacks);
	Dwfl_Module *module = elf && session ? dwfl_report_module(session, "", 0, 1) : NULL;
	if (module) {
		dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
		*data = &elf;
	}

	const bool is_done = module && dwfl_module_getdwarf(module, &bias);
	if (errno == ENOMEM) { // libdw's own error numbers are private
		memory_note_failure();
		return false;
	}
	*problem = is_done ? NULL : dwfl_errmsg(-1);
	return is_done;
}

struct elf_file *kernel_module_link(struct elf_file *module, const uint64_t *addresses,
				    const char **problem)
{
	struct elf_section *symbols = elf_file_section_of_type(module, SHT_SYMTAB);
	SCOPED(copy_release)
	struct copy copy = { module, addresses, .part_count = module->section_count + 1 };
	struct elf_file *linked = NULL;

	if (!elf_symbols_static(module).count || copy.part_count >= SHN_LORESERVE) {
		*problem = "no symbols, or too many sections";
		return NULL;
	}
	copy.parts = memory_new(copy.part_count, sizeof(*copy.parts));
	if (!copy.parts || !choose_parts(&copy, symbols) || !write_copy(&copy))
		return NULL;
	define_imports(&copy, part_for(&copy, symbols));
	if (!relocate(&copy, problem))
		return NULL;
	move_symbols(&copy, part_for(&copy, symbols));
	put(&copy, copy.bytes + EI_NIDENT, 2, ET_EXEC);
	elf_file_adopt(module->path, TAKE(copy.bytes), copy.size, &linked);
	return linked;
}
