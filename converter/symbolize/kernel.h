// Names for the kernel and its modules.
//
// KASLR loads the kernel at another address in each boot, but moves it as a whole. So one symbol
// places it. perf records that as a mapping named "[kernel.kallsyms]_text", whose offset is the
// symbol's address (Linux's tools/perf/util/synthetic-events.c):
//
//     load bias  = recorded address of _text - its value in vmlinux
//     shift      = recorded address of _text - its address in a kallsyms
//
// Under kptr_restrict the recorded address is 0. Names are then right only from a list of the same
// boot, and the user is warned where that is in doubt.
//
// A vmlinux is asked first, for it has lines and inlined calls. kernel_lists chooses a kallsyms for
// the rest. Modules move on their own, and kernel_module places each.
#pragma once

#include "symbolize/query.h"

struct kernel_description {
	struct recorded_machine machine;
	const char *kallsyms;	      // named by the user, or NULL
	const char *vmlinux;	      // named by the user, or NULL
	const char *kcore_folder;     // the recording's own kcore_dir, or NULL
	const char *reference_symbol; // "_text" or "_stext"; empty if it may be either
	uint64_t reference_address;   // where it was while recording; 0 if unknown
};

struct kernel_module {
	const char *path; // as recorded: a file, or "[name]"
	struct build_id build_id;
	uint64_t start, size;
};

struct kernel_symbols;

// Reads no kallsyms yet. Fails if a file that the user named cannot be used; `description` is
// copied.
MUST_USE struct error *kernel_symbols_new(const struct symbol_context *context,
					  const struct kernel_description *description,
					  struct kernel_symbols **ret);
void kernel_symbols_free(struct kernel_symbols *kernel);
DEFINE_AUTO(kernel_symbols_free, struct kernel_symbols)

// The rest is thread-safe.

// The vmlinux, if there is one, and its run-time address minus its ELF address.
struct binary *kernel_symbols_image(struct kernel_symbols *kernel, uint64_t *load_bias);

// Does the slow work that needs no addresses, so that it can overlap with unwinding. Optional.
void kernel_symbols_prepare(struct kernel_symbols *kernel);

// Answers queries for run-time addresses in `module` or, if that is NULL, anywhere in the kernel.
// Warns if there are no symbols to be had. Returns the source, as reports name it: "kallsyms", or
// one of those of binary_symbols_answer().
const char *kernel_symbols_answer(const struct symbol_context *context,
				  struct kernel_symbols *kernel, const struct kernel_module *module,
				  struct symbol_query *queries, size_t count);

// "PATH: outcome" for each path tried; NULL past the last.
const char *kernel_symbols_attempt(const struct kernel_symbols *kernel, size_t index);
// What came of seeking a module's file; NULL when memory ran out.
const struct binary_match *kernel_symbols_module_file(const struct kernel_symbols *kernel,
						      const struct binary_request *module);
