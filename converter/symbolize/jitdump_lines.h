// The line table of one function in a jitdump.
#pragma once

#include "symbolize/jitdump_history.h"

// V8 and LLVM add this to the addresses in their tables, since perf inject puts an ELF header
// before the code. Other runtimes do not.
enum {
	JIT_ELF_HEADER_BIAS = 0x40
};

struct jit_row {
	uint64_t offset; // in the code, with the dump's bias
	struct span file;
	uint32_t line;
	uint32_t order;
};

struct jit_row_reader {
	const struct jit_function *function;
	struct cursor in; // has overrun if the table was cut short
	uint64_t code_address, rows_left;
	struct jit_row row;
};

struct jit_row_reader jit_rows_begin(const struct jit_function *function, bool big_endian);
bool jit_rows_next(struct jit_row_reader *reader);

// Answers queries within the function, with lines if it has any.
void jit_function_answer(const struct jit_function *function, bool big_endian, uint64_t bias,
			 struct arena *arena, struct symbol_query *queries, size_t count);
