#include "binary/elf_symbols.h"

const char unreadable_symbols[] = "a symbol table is unreadable";

static size_t entry_size(const struct elf_file *file)
{
	return file->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct elf_symbols symbols_over(struct elf_file *file, struct span entries,
				       struct span names)
{
	return (struct elf_symbols){ file, entries, elf_checked_strings(file, names),
				     entries.size / entry_size(file) };
}

// The name, which comes first, may be any empty string: Android's libc has such an entry.
static bool is_null_entry(const struct elf_symbols *symbols, size_t index)
{
	static const uint8_t zeros[sizeof(Elf64_Sym)];
	const size_t size = entry_size(symbols->file), name_size = sizeof(Elf64_Word);

	return !memcmp(symbols->entries.data + index * size + name_size, zeros, size - name_size);
}

static struct elf_symbols symbols_of_type(struct elf_file *file, uint32_t type)
{
	struct elf_section *section = elf_file_section_of_type(file, type);

	if (!section)
		return (struct elf_symbols){ 0 };
	if (section->link >= file->section_count ||
	    file->sections[section->link].type != SHT_STRTAB) {
		file->damage = "a symbol table has no names";
		return (struct elf_symbols){ 0 };
	}

	struct elf_symbols symbols =
		symbols_over(file, elf_section_bytes(file, section),
			     elf_section_bytes(file, &file->sections[section->link]));
	if (symbols.count && !is_null_entry(&symbols, 0)) {
		file->damage = unreadable_symbols;
		return (struct elf_symbols){ 0 };
	}
	// A null entry is local, and `info` counts those, which come first.
	if (symbols.count > MAX(section->info, 1) && is_null_entry(&symbols, symbols.count - 1))
		file->damage = unreadable_symbols;
	return symbols;
}

struct elf_symbols elf_symbols_static(struct elf_file *file)
{
	return symbols_of_type(file, SHT_SYMTAB);
}

static struct cursor dynamic_table(const struct binary *bin, uint64_t tag)
{
	struct elf_addr address;
	struct span bytes = { 0 };

	if (binary_dynamic_entry(bin, tag, &address.value))
		bytes = binary_bytes_from(bin, address);
	return cursor_over(bytes, binary_info(bin)->big_endian);
}

// Only the hash table tells how many dynamic symbols there are. DT_HASH has the count as its second
// word. DT_GNU_HASH does not state it:
//
//     | bucket count | first hashed symbol | filter's size | shift | filter | buckets | chains |
//
// A bucket holds the index of its first symbol, and the chains have a word for each hashed symbol.
// So the last symbol is the one that ends the chain of the highest bucket.
static uint64_t count_dynamic_symbols(const struct binary *bin)
{
	struct cursor in = dynamic_table(bin, DT_GNU_HASH);
	if (!in.left) {
		in = dynamic_table(bin, DT_HASH);
		cursor_u32(&in);
		return cursor_u32(&in);
	}

	uint32_t bucket_count = cursor_u32(&in), first_hashed = cursor_u32(&in);
	uint32_t filter_words = cursor_u32(&in);
	uint64_t last = 0;
	cursor_u32(&in);
	cursor_array(&in, filter_words, binary_info(bin)->word_size);
	for (uint32_t i = 0; i < bucket_count && !in.overrun; i++) {
		uint32_t first_in_bucket = cursor_u32(&in);
		last = MAX(last, first_in_bucket);
	}
	if (last < first_hashed)
		return first_hashed;
	cursor_array(&in, last - first_hashed, sizeof(uint32_t));
	while (!(cursor_u32(&in) & 1) && !in.overrun) // a set bit ends the chain
		last++;
	return last + 1;
}

struct elf_symbols elf_symbols_dynamic(const struct binary *bin)
{
	struct elf_file *file = binary_files(bin)->in_role[ROLE_CODE];
	uint64_t names_size;

	if (elf_file_section_of_type(file, SHT_DYNSYM) ||
	    !binary_dynamic_entry(bin, DT_STRSZ, &names_size))
		return symbols_of_type(file, SHT_DYNSYM);

	struct cursor entries = dynamic_table(bin, DT_SYMTAB);
	struct cursor names = dynamic_table(bin, DT_STRTAB);
	return symbols_over(file,
			    cursor_array(&entries, count_dynamic_symbols(bin), entry_size(file)),
			    cursor_span(&names, names_size));
}

// Elf32_Sym has the value and size after the name, and Elf64_Sym has them last.
struct elf_symbol elf_symbols_get(const struct elf_symbols *symbols, uint64_t index)
{
	struct elf_symbol symbol = { .name = "" };
	if (index >= symbols->count)
		return symbol;

	const struct elf_file *file = symbols->file;
	struct cursor in = cursor_at(symbols->entries, index * entry_size(file), file->big_endian);
	uint32_t name = cursor_u32(&in);
	if (file->word_size == 4) {
		symbol.value = cursor_u32(&in);
		symbol.size = cursor_u32(&in);
	}
	uint8_t info = cursor_u8(&in);
	symbol.type = ELF64_ST_TYPE(info);
	symbol.binding = ELF64_ST_BIND(info);
	symbol.other = cursor_u8(&in);
	symbol.section = cursor_u16(&in);
	if (file->word_size == 8) {
		symbol.value = cursor_u64(&in);
		symbol.size = cursor_u64(&in);
	}
	if (name < symbols->names.size)
		symbol.name = (const char *)symbols->names.data + name;
	// The end of another name is a sound empty one, but amid zeros a name has been overwritten.
	symbol.has_lost_name = name && !*symbol.name &&
			       (name >= symbols->names.size || !symbols->names.data[name - 1]);
	return symbol;
}
