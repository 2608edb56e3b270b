// Names and lines for JIT code from a runtime's jit-PID.dump, in which addresses are reused.
#pragma once

#include "base/mapped_file.h"
#include "symbolize/query.h"

// One function, at one address, from its load or move until something replaces it.
struct jit_code {
	uint64_t start, size;
	uint64_t time;
};

// How the recording's clock relates to the dump's.
struct jit_clock {
	bool is_monotonic; // it was recorded with -k mono
	// From the TIME_CONV record, for dumps stamped in cycles; `multiplier` is 0 without one.
	uint64_t shift, multiplier, zero, cycles, mask;
	bool is_short;
};

struct jitdump;

bool jitdump_is_path(const char *recorded_path);

// Opens the dump that process `pid` mapped, or warns.
bool jitdump_file_open(const struct symbol_context *context, const char *recorded_path,
		       uint32_t pid, struct mapped_file *ret);
// Indexes that file, and takes it over. Warns, and returns NULL, if it cannot be used at all.
struct jitdump *jitdump_read(struct mapped_file *file, const char *path,
			     const struct jit_clock *clock, struct warnings *warnings);
// The same for a dump's bytes, which it borrows. `path` is for warnings.
struct jitdump *jitdump_parse(struct span bytes, const char *path, const struct jit_clock *clock,
			      struct warnings *warnings);
void jitdump_free(struct jitdump *dump);
DEFINE_AUTO(jitdump_free, struct jitdump)

// The rest is thread-safe.

// The code that was at `address` at `time`, or NULL.
const struct jit_code *jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time);

// Answers queries for virtual addresses within `code`.
void jitdump_answer(const struct symbol_context *context, const struct jitdump *dump,
		    const struct jit_code *code, struct symbol_query *queries, size_t count);
