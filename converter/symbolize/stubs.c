#include "symbolize/stubs.h"

#include "base/bisect.h"
#include "base/memory.h"
#include "base/radix_sort.h"
#include "binary/elf_symbols.h"
#include "binary/symbols.h"
#include "symbolize/names.h"

struct relocations {
	struct cursor in;
	bool has_addends;
};

struct relocation {
	struct elf_addr slot;
	uint64_t symbol, addend;
};

enum {
	TABLE_COUNT = 3
};

// Kept with the binary.
struct linkage {
	struct relocations tables[TABLE_COUNT]; // the stubs' own first
	struct elf_symbols symbols;
};

// Likewise, once a slot has had to be searched for.
struct slot_index {
	struct keyed *items; // slot -> index * TABLE_COUNT + table
	size_t count, capacity;
};

static struct relocations dynamic_relocations(struct binary *bin, uint64_t address_tag,
					      uint64_t size_tag, bool has_addends)
{
	bool big_endian = binary_info(bin)->big_endian;
	struct elf_addr address;
	uint64_t size;

	if (!binary_dynamic_entry(bin, address_tag, &address.value) ||
	    !binary_dynamic_entry(bin, size_tag, &size))
		return (struct relocations){ 0 };

	struct cursor in = cursor_over(binary_bytes_from(bin, address), big_endian);
	return (struct relocations){ cursor_split(&in, size), has_addends };
}

// A static program has these too, for its indirect functions, but no dynamic section.
static struct relocations stub_relocations(struct binary *bin)
{
	struct binary_section section = { 0 };
	uint64_t kind;

	if (binary_dynamic_entry(bin, DT_PLTREL, &kind))
		return dynamic_relocations(bin, DT_JMPREL, DT_PLTRELSZ, kind == DT_RELA);

	bool has_addends = binary_section(bin, ".rela.plt", &section) ||
			   binary_section(bin, ".rela.iplt", &section) ||
			   binary_section(bin, ".rela.dyn", &section);
	if (!has_addends && !binary_section(bin, ".rel.plt", &section))
		binary_section(bin, ".rel.dyn", &section);
	return (struct relocations){ cursor_over(section.bytes, binary_info(bin)->big_endian),
				     has_addends };
}

static bool next_relocation(struct relocations *table, unsigned word_size, struct relocation *ret)
{
	ret->slot.value = cursor_unsigned(&table->in, word_size);
	uint64_t info = cursor_unsigned(&table->in, word_size);
	ret->symbol = word_size == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
	ret->addend = table->has_addends ? cursor_unsigned(&table->in, word_size) : 0;
	return !table->in.overrun;
}

static bool relocation_at(struct relocations table, unsigned word_size, uint64_t index,
			  struct relocation *ret)
{
	cursor_array(&table.in, index, (uint64_t)word_size * (table.has_addends ? 3 : 2));
	return next_relocation(&table, word_size, ret);
}

static void *linkage_create(struct binary *bin)
{
	struct linkage *linkage = memory_new(1, sizeof(*linkage));

	if (linkage)
		*linkage = (struct linkage){
			.tables = { stub_relocations(bin),
				    dynamic_relocations(bin, DT_RELA, DT_RELASZ, true),
				    dynamic_relocations(bin, DT_REL, DT_RELSZ, false) },
			.symbols = elf_symbols_dynamic(bin),
		};
	return linkage;
}

static const struct binary_attachment linkage_kind = { linkage_create, free };

static void slot_index_destroy(void *attached)
{
	struct slot_index *index = attached;

	free(index->items);
	free(index);
}
DEFINE_AUTO(slot_index_destroy, struct slot_index)

static void *slot_index_create(struct binary *bin)
{
	const struct linkage *linkage = binary_attach(bin, &linkage_kind);
	AUTO(slot_index_destroy) struct slot_index *index = memory_new(1, sizeof(*index));
	unsigned word_size = binary_info(bin)->word_size;
	if (!linkage || !index)
		return NULL;

	for (size_t table = 0; table < TABLE_COUNT; table++) {
		struct relocations unread = linkage->tables[table];
		struct relocation relocation;

		for (uint64_t i = 0; next_relocation(&unread, word_size, &relocation); i++)
			if (!ARRAY_PUSH(index, (struct keyed){ relocation.slot.value,
							       i * TABLE_COUNT + table }))
				return NULL;
	}
	if (!radix_sort(index->items, index->count))
		return NULL;
	binary_add_memory(bin, index->capacity * sizeof(*index->items));
	return TAKE(index);
}

static bool search_for_slot(struct binary *bin, const struct relocations *tables,
			    struct elf_addr slot, struct relocation *ret)
{
	static const struct binary_attachment kind = { slot_index_create, slot_index_destroy };
	const struct slot_index *index = binary_attach(bin, &kind);
	if (!index)
		return false;

	size_t below = BISECT(i, index->count, index->items[i].key < slot.value);
	if (below == index->count || index->items[below].key != slot.value)
		return false;

	uint64_t place = index->items[below].value;
	return relocation_at(tables[place % TABLE_COUNT], binary_info(bin)->word_size,
			     place / TABLE_COUNT, ret);
}

static bool find_relocation(struct binary *bin, const struct relocations *tables,
			    const struct p2p_stub *stub, struct relocation *ret)
{
	unsigned word_size = binary_info(bin)->word_size;

	if (stub->kind != P2P_STUB_SLOT)
		return stub->kind == P2P_STUB_INDEX &&
		       relocation_at(tables[0], word_size, stub->target, ret);
	// Slots nearly always come in the order of their relocations, of which there may be 50,000.
	if (relocation_at(tables[0], word_size, 0, ret) &&
	    relocation_at(tables[0], word_size, (stub->target - ret->slot.value) / word_size,
			  ret) &&
	    ret->slot.value == stub->target)
		return true;
	return search_for_slot(bin, tables, (struct elf_addr){ stub->target }, ret);
}

// A relocation without a symbol points at the resolver of an indirect function.
static const char *resolver_name(struct binary *bin, const struct relocation *relocation)
{
	const struct binary_info *info = binary_info(bin);
	struct elf_addr resolver = { relocation->addend };

	if (!resolver.value) {
		struct span slot = binary_bytes_from(bin, relocation->slot);
		struct cursor in = cursor_over(slot, info->big_endian);
		resolver.value = cursor_unsigned(&in, info->word_size);
	}
	resolver.value &= ~(uint64_t)info->arch->mode_mask;

	const struct symbol *symbol = binary_function_starting_at(bin, resolver);
	return symbol ? symbol->name : "";
}

static const char *target_name(struct binary *bin, const struct p2p_stub *stub)
{
	const struct linkage *linkage = binary_attach(bin, &linkage_kind);
	struct relocation relocation;

	if (linkage && stub->kind == P2P_STUB_SYMBOL)
		return elf_symbols_get(&linkage->symbols, stub->target).name;
	if (!linkage || !find_relocation(bin, linkage->tables, stub, &relocation))
		return "";
	if (!relocation.symbol)
		return resolver_name(bin, &relocation);
	return elf_symbols_get(&linkage->symbols, relocation.symbol).name;
}

bool stub_symbol(struct binary *bin, const struct p2p_stub *stub, struct elf_symbol *ret)
{
	const struct linkage *linkage = binary_attach(bin, &linkage_kind);
	struct relocation relocation;

	if (!linkage || !find_relocation(bin, linkage->tables, stub, &relocation))
		return false;
	*ret = elf_symbols_get(&linkage->symbols, relocation.symbol);
	return true;
}

bool stub_name(struct binary *bin, struct elf_addr address, struct arena *arena,
	       struct source_frame *frame)
{
	const struct p2p_arch *arch = binary_info(bin)->arch;
	struct p2p_stub stub = { 0 };

	if (!arch || !arch->find_stub || !arch->find_stub(binary_image(bin), address.value, &stub))
		return false;

	const char *target = target_name(bin, &stub);
	if (!*target) {
		frame_set_names(frame, "[plt]", "");
		return true;
	}
	frame_name_from_symbol(frame, target, arena);
	frame_set_names(frame, arena_format(arena, "%s@plt", frame->name),
			arena_format(arena, "%s@plt", frame->system_name));
	return true;
}
