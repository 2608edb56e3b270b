// The symbols that simpleperf stores in a recording, so that it can be read without the phone's
// files. It keeps only those that samples hit, and each file's kind says what their addresses are
// (the overrides of Dso::IpToVaddrInFile() in its dso.cpp).
#pragma once

#include "base/cursor.h"
#include "base/interner.h"

enum stored_kind {
	STORED_KERNEL,	   // virtual; modules' symbols too, as "NAME [MODULE]"
	STORED_MODULE,	   // as in its file
	STORED_ELF,	   // as in the file; virtual for a method that was compiled at run time
	STORED_DEX,	   // offsets in the file, of bytecode
	STORED_SYMBOL_MAP, // virtual; its path is "perf-PID.map"
};

struct stored_symbol {
	uint64_t address;
	uint32_t size;
	const char *name; // not demangled
};

#define STORED_NO_OFFSET UINT64_MAX // older versions take the code to begin its mapping

struct stored_file {
	const char *path;
	enum stored_kind kind;
	// One address in its code, and the offset of that in the file, or in a module's memory.
	uint64_t code_address, code_offset;
	struct stored_symbol *symbols; // by address
	size_t symbol_count;
};

// A zeroed set is empty.
struct stored_files {
	INTERNER_OF(struct stored_file) by_path;
	const struct stored_file *kernel;
	struct span kallsyms; // all of it, from a record
	struct arena arena;
};

// Reads the feature FILE, or FILE2, which has replaced it. Damage overruns `in`.
void stored_files_read(struct stored_files *files, bool is_file2, struct cursor *in);
void stored_files_release(struct stored_files *files);

// These give NULL if there is none.
const struct stored_file *stored_file_at(const struct stored_files *files, const char *path);
const struct stored_file *stored_symbol_map(const struct stored_files *files, uint32_t pid);
const struct stored_symbol *stored_symbol_at(const struct stored_file *file, uint64_t address);

// The address among the file's symbols of what lies `distance` into a mapping of `offset`.
uint64_t stored_file_locate(const struct stored_file *file, uint64_t offset, uint64_t distance);
