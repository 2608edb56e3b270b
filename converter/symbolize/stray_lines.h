// The lines of a kallsyms or perf map that are no entries. People add some as they copy and save
// such a list, and those are no damage: comments, a title above it, a shell's words below it.
#pragma once

#include "base/cursor.h"

enum stray_kind {
	STRAY_REMARK, // harmless anywhere
	STRAY_PROSE,  // harmless around the entries; among them, it may be what is left of one
	STRAY_DAMAGE,
};

enum stray_kind stray_kind_of(struct span line);

// Follows a list that is read from either end. Zero it first.
struct stray_lines {
	bool has_met_entry;
	size_t prose; // since the last entry
};

// Each of these takes the next line, and returns how many lines have turned out to be damaged.
size_t stray_lines_add(struct stray_lines *strays, struct span line);

static inline size_t stray_lines_meet_entry(struct stray_lines *strays)
{
	const size_t damaged = strays->has_met_entry ? strays->prose : 0;

	*strays = (struct stray_lines){ .has_met_entry = true };
	return damaged;
}

// As Windows PowerShell saves what a command prints.
bool list_is_utf16(struct span text);
