// Go's pclntab, in the layouts of Go 1.18 and 1.20 that runtime/symtab.go declares.
//
// The header is `pcHeader` there. After its first 8 bytes, each field is a word:
//
//     u32 magic | u16 0 | u8 pc unit | u8 word size | function count | file count | text start
//     offset --> names       function names, each ending in a NUL
//     offset --> unit_files  for each compilation unit, a u32 offset in `files` for each file
//     offset --> files       file names
//     offset --> values      tables of runs, which give a value for each pc of a function
//     offset --> functions   the index: count x | u32 start | u32 offset of its record |, u32 end
//                           then the records
//
// A function's record points to its runs of files, of lines, and of indexes in its inline tree. The
// tree is outside the table. go_module.c finds both in a binary.
#pragma once

#include "base/address.h"
#include "base/cursor.h"

struct go_table {
	bool big_endian;
	bool has_start_lines; // from Go 1.20
	unsigned word_size, pc_unit;
	uint32_t function_count;
	// 0 where it is left to a relocation or, from Go 1.26, to the module.
	struct elf_addr text_start;
	// Each runs to the end of the table.
	struct span names, unit_files, files, values, functions;

	// What holds the inline trees. Only the module says where: without it, there are no inline
	// frames.
	struct span function_data;
};

// False unless `bytes` begins with a sound header.
bool go_table_parse(struct span bytes, bool big_endian, struct go_table *ret);
bool go_table_is_of_other_release(struct span bytes, bool big_endian);
// Where the first function starts, as an offset in the text.
uint32_t go_table_first_offset(const struct go_table *table);
// `index` may be the count, which gives the end of the last function.
uint32_t go_table_function_start(const struct go_table *table, size_t index);
// The index of the function at `offset` in the text.
bool go_table_find(const struct go_table *table, uint64_t offset, size_t *ret);
// Runs on past the name's NUL. Empty if the record is damaged.
struct span go_table_function_name(const struct go_table *table, size_t index);
