// Names, lines and unwind tables from a runtime's jit-PID.dump, in which addresses are reused.
//
// A dump is a log, so one that its runtime still writes can be followed: jitdump_follow() reads on
// from where the last reading stopped, and each function keeps its number.
#pragma once

#include "base/mapped_file.h"
#include "symbolize/jit_extent.h"
#include "unwind/jit_sites.h"

// One function, at one address, from its load or move until something replaces it.
struct jit_code {
	uint64_t start, size;
	uint64_t time;
	uint32_t number; // in the order of the file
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
// Indexes that file, and takes it over. If it `may_grow`, an unfinished end is no damage. Warns,
// and returns NULL, if it cannot be used at all.
struct jitdump *jitdump_read(struct mapped_file *file, const char *path,
			     const struct jit_clock *clock, bool may_grow,
			     struct warnings *warnings);
void jitdump_free(struct jitdump *dump);
DEFINE_AUTO(jitdump_free, struct jitdump)

const struct mapped_file *jitdump_file(const struct jitdump *dump);
// Reads what has been appended. Nothing else may use the dump meanwhile.
void jitdump_follow(struct jitdump *dump, struct warnings *warnings);
// Says that process `pid` began this dump at `time`, and until then had `parent`, which may be
// NULL. Returns whether it will refer to that, which must then outlast it.
bool jitdump_inherit(struct jitdump *dump, uint32_t pid, const struct jitdump *parent,
		     uint64_t time);

// The rest is thread-safe.

// The dump to ask about `address`, in memory that process `mapped_by` mapped: this one, or for
// inherited code an ancestor's. `time` goes back to when the two parted.
const struct jitdump *jitdump_for(const struct jitdump *dump, uint32_t mapped_by,
				  struct vaddr address, uint64_t *time);

// The code that was at `address` at `time`, or NULL. It lasts until the dump is followed.
const struct jit_code *jitdump_find(const struct jitdump *dump, struct vaddr address,
				    uint64_t time);
// The unwind table of that code, or of an ancestor's, if it has one. It lasts as long.
bool jitdump_find_table(const struct jitdump *dump, uint32_t mapped_by, struct vaddr address,
			uint64_t time, struct jit_table *ret);
// From the first to the last address `within` at which it has had code.
struct extent jitdump_extent(const struct jitdump *dump, struct extent within);
// Whether its runtime may have made code that is not in it yet.
bool jitdump_may_lag(const struct jitdump *dump);

// Answers queries for virtual addresses within the code that has this number.
void jitdump_answer(const struct symbol_context *context, const struct jitdump *dump,
		    uint32_t number, struct symbol_query *queries, size_t count);
