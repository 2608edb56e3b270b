#include "symbolize/dwarf/handle.h"

#include <gelf.h>
#include <setjmp.h>

#include "base/memory.h"

// Lines, ranges and addresses we read ourselves.
static const enum debug_section shown[] = { DEBUG_INFO,	       DEBUG_ABBREV,   DEBUG_STR,
					    DEBUG_STR_OFFSETS, DEBUG_LINE_STR, DEBUG_LINE };

enum {
	NAMES_INDEX = 1,
	FIRST_SHOWN_INDEX = 2,
};

// An ELF file with nothing in it but the names of its sections.
struct section_table {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_SHOWN_INDEX + COUNT_OF(shown)];
	char names[128];
};

static _Thread_local jmp_buf *abandon;

static _Noreturn void on_no_memory(void)
{
	longjmp(*abandon, 1);
}

bool debug_handle_guard(void (*run)(void *context), void *context)
{
	jmp_buf here, *outer = abandon;

	abandon = &here;
	if (setjmp(here)) {
		abandon = outer;
		memory_note_failure();
		return false;
	}
	run(context);
	abandon = outer;
	return true;
}

static void convert_to_file_order(void *items, size_t size, Elf_Type type, unsigned order)
{
	Elf_Data data = { .d_buf = items, .d_size = size, .d_type = type, .d_version = EV_CURRENT };

	elf64_xlatetof(&data, &data, order);
}

static void fill_table(struct section_table *table, bool big_endian)
{
	unsigned char order = big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	Elf64_Shdr section = { .sh_type = SHT_STRTAB,
			       .sh_offset = offsetof(struct section_table, names),
			       .sh_size = sizeof(table->names) };
	char *name = table->names + 1;

	table->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order, EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct section_table, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = COUNT_OF(table->sections),
		.e_shstrndx = NAMES_INDEX,
	};
	table->sections[NAMES_INDEX] = section;
	section.sh_type = SHT_PROGBITS;
	for (size_t i = 0; i < COUNT_OF(shown); i++) {
		section.sh_name = (Elf64_Word)(name - table->names);
		table->sections[FIRST_SHOWN_INDEX + i] = section;
		name = stpcpy(name, debug_section_name(shown[i])) + 1;
	}
	convert_to_file_order(&table->header, sizeof(table->header), ELF_T_EHDR, order);
	convert_to_file_order(table->sections, sizeof(table->sections), ELF_T_SHDR, order);
}

static bool show_sections(Elf *elf, const struct debug_sections *sections)
{
	for (size_t i = 0; i < COUNT_OF(shown); i++) {
		Elf_Data *data = elf_getdata(elf_getscn(elf, FIRST_SHOWN_INDEX + i), NULL);
		if (!data)
			return false;
		// Its placeholder stays, or libdw would refuse a dwz file that has only strings.
		if (shown[i] == DEBUG_LINE)
			continue;
		data->d_buf = (void *)sections->bytes[shown[i]].data;
		data->d_size = sections->bytes[shown[i]].size;
	}
	return true;
}

bool debug_handle_open(struct debug_handle *handle, const struct debug_sections *sections)
{
	handle->table = memory_new(1, sizeof(*handle->table));
	if (!handle->table)
		return false;

	fill_table(handle->table, sections->big_endian);
	handle->elf = elf_memory((char *)handle->table, sizeof(*handle->table));
	if (handle->elf && show_sections(handle->elf, sections))
		handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
	if (!handle->dwarf) {
		memory_note_failure();
		debug_handle_close(handle);
		return false;
	}
	dwarf_new_oom_handler(handle->dwarf, on_no_memory);
	return true;
}

void debug_handle_close(struct debug_handle *handle)
{
	dwarf_end(handle->dwarf);
	elf_end(handle->elf);
	free(handle->table);
	*handle = (struct debug_handle){ 0 };
}
