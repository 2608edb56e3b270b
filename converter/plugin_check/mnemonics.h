// What an instruction is, judged by how objdump spells it. The patterns come from a text file,
// which describes its own format: a plugin cannot be the judge of its own calls.
#pragma once

#include "base/error.h"

enum mnemonic_kind {
	MNEMONIC_OTHER,
	MNEMONIC_CALL,
	MNEMONIC_SKIP,
	MNEMONIC_SIGRETURN,
};

struct mnemonic {
	enum mnemonic_kind kind;
	unsigned followers; // instructions that belong to it, such as a call's delay slot
};

// A zeroed table is empty.
struct mnemonics {
	struct mnemonic_pattern *items;
	size_t count, capacity;
	unsigned delay_slots; // the most that any call has
};

// Reads the lines for one machine: those in `own_path`, unless it is NULL, and then the installed
// ones. `table` must be released even after an error.
MUST_USE struct error *mnemonics_load(const char *own_path, unsigned elf_machine,
				      struct mnemonics *table);
// `text` has single spaces for blanks.
struct mnemonic mnemonics_match(const struct mnemonics *table, const char *text);
void mnemonics_release(struct mnemonics *table);
