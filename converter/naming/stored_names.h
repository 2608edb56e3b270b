// Names from the symbols that simpleperf has stored in the recording.
#pragma once

#include "perfdata/stored_files.h"
#include "symbolize/kallsyms.h"

#define STORED_ORIGIN "recording" // as reports name the source

// These answer what is still open, and return whether they named anything.

// `shift` leads from a query's address to those of the file's symbols. `file` may be NULL.
bool stored_names_answer(const struct stored_file *file, uint64_t shift, struct arena *arena,
			 struct symbol_query *queries, size_t count);
// For virtual addresses in the kernel or its modules. `list` is the stored kallsyms, parsed.
bool stored_names_answer_kernel(const struct stored_files *files, const struct kallsyms *list,
				struct arena *arena, struct symbol_query *queries, size_t count);
