// A list of kernel symbols in the format of /proc/kallsyms.
//
//     ffffffff81000000 T _text
//     ffffffffc0a01000 t disk_read    [disk]
//
// The letter is as in nm: t or T for code, w or W if weak. Addresses are those of the boot in which
// the list was made; `shift` leads from them to a recording's.
#pragma once

#include "symbolize/query.h"

enum {
	KALLSYMS_MAX_SIZE = 256 << 20
};

#define KALLSYMS_ANY_MODULE UINT32_MAX

struct kallsyms_symbol {
	struct vaddr address;
	uint32_t name_offset; // in the text
	uint32_t module;      // 0 for the kernel itself
	uint32_t name_size;
	char type;
	bool has_lost_end; // the line after it is damaged
};

// "[bpf]" and the like count as modules.
struct kallsyms_module {
	uint32_t id;
	struct vaddr lowest, highest; // of its code symbols
};

// A zeroed list is empty.
struct kallsyms {
	struct span text;
	struct kallsyms_symbol *items; // by address
	size_t count, capacity;
	INTERNER_OF(struct kallsyms_module) modules; // by name
	size_t damaged_lines;
	bool has_addresses; // the kernel shows zeros to users who may not see them
};

// Borrows `text`. False when memory ran out; release the list either way.
MUST_USE bool kallsyms_parse(struct span text, struct kallsyms *ret);
void kallsyms_release(struct kallsyms *list);

// The address of one of the kernel's own symbols.
bool kallsyms_address(const struct kallsyms *list, const char *name, struct vaddr *ret);
// Whether a list that lacks "_etext" stops too early to name `address`; if so, where.
bool kallsyms_stops_short(const struct kallsyms *list, struct vaddr address, struct vaddr *end);
const struct kallsyms_module *kallsyms_module(const struct kallsyms *list, const char *name);
// Whether two lists start with the same names, as those of one build do in any boot.
bool kallsyms_begin_alike(const struct kallsyms *a, const struct kallsyms *b);

// Names the unanswered queries that, less `shift`, lie in a function of `module`, which may be 0 or
// KALLSYMS_ANY_MODULE. Returns whether it named any.
bool kallsyms_answer(const struct kallsyms *list, uint32_t module, uint64_t shift,
		     struct arena *arena, struct symbol_query *queries, size_t count);
