// Asks a plugin about every place in a binary's code, and holds the answers against its CFI.
//
// There is no disassembler, so every aligned address is tried, even amid an instruction. A hook
// must survive that too: a bad stack leads to such addresses.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "binary/binary.h"

enum finding {
	FOUND_CALL,
	FOUND_STUB,
	FOUND_INSTRUCTION,
	FOUND_CLONE,
	FOUND_ONLY_CALLER,
	FOUND_ROW,
	FOUND_OVERRIDE,
	FOUND_FALLBACK_COMPARABLE, // with the CFI: both CFAs rest on the same register
	FOUND_FALLBACK_DIFFERENT,
	FOUND_FUNCTION, // with CFI that starts where it does
	FOUND_ENTRY_OTHER_SP,
	FOUND_ENTRY_OTHER_OFFSET,
	FOUND_ENTRY_OTHER_LINK,
	FOUND_UNREADABLE_CFI,
	FOUND_UNALIGNED_ROW,
	FOUND_BAD_CALL_SIZE,
	FOUND_BAD_RULE,
	FOUND_BAD_STUB,
	FOUND_BAD_INSTRUCTION,
	FOUND_BAD_CLONE,
	FOUND_BAD_ONLY_CALLER,
	FOUND_BAD_FUNCTION_START,
	FOUND_BAD_FUNCTION_END,
	FINDING_COUNT,
};

struct trial {
	struct {
		uint64_t count;
		uint64_t first_address;
	} findings[FINDING_COUNT];
	uint64_t code_size;
	const char *stub_name; // of the first stub that has one
	struct arena arena;
};

// `trial` starts zeroed, and must be released even after an error.
MUST_USE struct error *trial_run(struct trial *trial, struct binary *bin);
void trial_release(struct trial *trial);
