// The question that every source of symbols answers.
//
// Naming comes after all samples have been summed, so a source gets all its addresses at once, in
// order. It can then pass once over its tables, and read only the parts that were hit.
//
//     binary_symbols     a program or library: dwarf/, gopclntab, then symbol tables and stubs
//     kernel             a vmlinux, through binary_symbols; then kallsyms; and modules
//     jitdump, perf_map  code that a runtime made
//     unnamed            last of all, a binary's functions that only its unwind tables know
//
// Sources are asked in turn, the best first, and each answers only what is still open. So one
// binary may have names from several. names and demangle spell them alike for all.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/pool.h"
#include "base/warnings.h"
#include "binary/finder.h"

// Strings are never NULL but may be empty, and may hold any bytes.
struct source_frame {
	const char *name;	 // demangled and qualified
	const char *system_name; // the linker's
	const char *file;
	uint32_t line;
	uint32_t start_line; // of the function
	uint32_t column;
	uint32_t discriminator; // LLVM's, since GCC numbers blocks in its own way
};

// Queries come in arrays sorted by address, without repeats. A caller's address is already inside
// its call. A source leaves alone what it cannot answer. The address is bare on purpose: it is an
// ELF address for a binary, and a virtual one for the kernel and JIT code. Each source says which
// it takes.
struct symbol_query {
	uint64_t address;
	const struct source_frame *frames; // innermost first
	uint32_t frame_count;
};

// For answers that turn out to come from a file that changed meanwhile.
static inline void symbol_queries_forget(struct symbol_query *queries, size_t count)
{
	for (size_t i = 0; i < count; i++)
		queries[i] = (struct symbol_query){ .address = queries[i].address };
}

static inline bool symbol_queries_are_answered(const struct symbol_query *queries, size_t count)
{
	while (count && queries[count - 1].frame_count)
		count--;
	return !count;
}

// What the sources work with for one recording. Answers live as long as `arena` and the finder.
struct symbol_context {
	struct pool *pool;
	struct binary_store *store;
	struct binary_finder *finder;
	struct warnings *warnings;
	struct arena *arena; // the caller's own: concurrent calls are given different ones
	const struct stored_files *stored; // the symbols within the recording; may be NULL
	// DWARF then gives only the functions that have entries, under the names that those state.
	bool is_for_compiler;
};
