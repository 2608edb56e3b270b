#include "symbolize/stubs.h"

#include "binary/elf_symbols.h"
#include "binary/symbols.h"
#include "symbolize/names.h"

struct relocations {
	struct cursor in;
	bool has_addends;
};

struct relocation {
	uint64_t slot, symbol, addend;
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
	ret->slot = cursor_unsigned(&table->in, word_size);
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

static bool find_relocation(struct binary *bin, const struct p2p_stub *stub, struct relocation *ret)
{
	unsigned word_size = binary_info(bin)->word_size;
	struct relocations tables[] = {
		stub_relocations(bin),
		dynamic_relocations(bin, DT_RELA, DT_RELASZ, true),
		dynamic_relocations(bin, DT_REL, DT_RELSZ, false),
	};

	if (stub->kind != P2P_STUB_SLOT)
		return stub->kind == P2P_STUB_INDEX &&
		       relocation_at(tables[0], word_size, stub->target, ret);
	// Slots nearly always come in the order of their relocations, of which there may be 50,000.
	if (relocation_at(tables[0], word_size, 0, ret) &&
	    relocation_at(tables[0], word_size, (stub->target - ret->slot) / word_size, ret) &&
	    ret->slot == stub->target)
		return true;
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		while (next_relocation(&tables[i], word_size, ret))
			if (ret->slot == stub->target)
				return true;
	return false;
}

// A relocation without a symbol points at the resolver of an indirect function.
static const char *resolver_name(struct binary *bin, const struct relocation *relocation)
{
	const struct binary_info *info = binary_info(bin);
	struct elf_addr resolver = { relocation->addend };

	if (!resolver.value) {
		struct span slot = binary_bytes_from(bin, (struct elf_addr){ relocation->slot });
		struct cursor in = cursor_over(slot, info->big_endian);
		resolver.value = cursor_unsigned(&in, info->word_size);
	}
	resolver.value &= ~(uint64_t)info->arch->mode_mask;

	const struct symbol *symbol = binary_function_at(bin, resolver);
	return symbol && symbol->address.value == resolver.value ? symbol->name : "";
}

static const char *target_name(struct binary *bin, const struct p2p_stub *stub)
{
	struct relocation relocation;

	if (!find_relocation(bin, stub, &relocation))
		return "";
	if (!relocation.symbol)
		return resolver_name(bin, &relocation);

	struct elf_symbols symbols = elf_symbols_dynamic(bin);
	return elf_symbols_get(&symbols, relocation.symbol).name;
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
