// What the command line asks for.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/io.h"
#include "base/string_list.h"
#include "convert/convert.h"
#include "formats/format.h"

enum {
	MAX_THREADS = 1024
};

// A zeroed struct is empty. Strings are NULL, and numbers 0, where no flag gave them.
struct options {
	struct string_list inputs, input_lists;
	const char *output, *out_dir, *report;
	const char *format_name, *column, *split_by, *every, *disasm_for, *binary;
	bool force, skip_existing, merge, fold_aslr, strict, quiet, verbose;
	uint32_t threads;

	const char *symfs, *buildid_dir, *kallsyms, *vmlinux;
	struct string_list debug_dirs, plugin_dirs, source_map_texts;
	bool debuginfod;

	struct selection_flags selection;
	uint32_t max_stack;
	bool no_kernel, no_inline, merge_unnamed, no_wall;

	const char *check_plugin, *disassembly, *mnemonics;
	bool list_plugins, help, version;

	// Derived from the above.
	bool is_stand_in; // called as perf_to_profile, by pprof
	const struct output_format *format;
	uint64_t window_length;		// in nanoseconds
	struct source_map *source_maps; // one for each of `source_map_texts`
	struct arena arena;
};

// Reads and checks the command line, and the lists of inputs that it names. Borrows from `argv`.
MUST_USE struct error *options_read(int argc, char **argv, struct options *options);
void options_release(struct options *options);
