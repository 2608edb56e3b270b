// A unit's contribution to .debug_line, in versions 2 to 5.
//
// libdw decodes, stores and sorts a whole table, and mixes in the rows of discarded functions. We
// run the program once past the sorted addresses, and keep nothing.
//
// The program (6.2) emits rows in sequences of rising addresses. A probe gets the row before the
// first that passes it:
//
//     rows     0x10 line 7      0x18 line 9      0x30 end of sequence
//     probes         0x14 -> 7        0x2c -> 9        0x34 -> none
#pragma once

#include "symbolize/dwarf/probe.h"
#include "symbolize/dwarf/unit.h"

struct line_file {
	const char *name;
	uint64_t folder;
	const char *path; // once it has been asked for
};

struct line_files {
	struct line_file *items;
	size_t count, capacity;
};

// A zeroed table is empty. One table can be read into again and again.
struct line_table {
	const struct debug_sections *sections;
	const char *unit_folder;
	struct line_files folders, files;

	size_t size; // in the section, even if it is damaged
	struct cursor program;
	struct span operand_counts;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
};

// False if the unit has none, its header is damaged or memory ran out, and then the table is empty.
bool line_table_read(struct line_table *table, const struct unit *unit);
void line_table_release(struct line_table *table);

// Absolute if the unit's folder is; "" for no such file. Give the same arena until the next read.
const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena);

// Sets the place of each probe that a row covers. False if the program is damaged.
bool line_table_answer(struct line_table *table, struct probes probes, uint64_t *allowance);

typedef void row_visitor(void *context, struct elf_addr address, struct source_place place);

// Visits each row that covers any code, up to any damage.
void line_table_visit(struct line_table *table, row_visitor *visit, void *context);
