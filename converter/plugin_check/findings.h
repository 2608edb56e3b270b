// What a trial counts, and which counts are faults.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/macros.h"

// In the order in which they are printed. findings.c has their wording.
enum finding {
	FOUND_ANY_FUNCTION, // with CFI, though that may be unreadable
	FOUND_UNREADABLE_CFI,
	FOUND_UNALIGNED_ROW,
	FOUND_FUNCTION,
	FOUND_ENTRY_OTHER_SP,
	FOUND_ENTRY_OTHER_LINK,
	FOUND_ENTRY_OTHER_OFFSET,
	FOUND_FRAME_POINTER,
	FOUND_OTHER_FRAME_POINTER,
	FOUND_LINK_SAVER,
	FOUND_LINK_SAVER_WITHOUT_CALL,

	FOUND_CALL,
	FOUND_BAD_CALL_SIZE,
	FOUND_LISTED_CALL,
	FOUND_MISSED_CALL,
	FOUND_OTHER_CALL_SIZE,
	FOUND_FALSE_CALL,
	FOUND_OTHER_USUAL_SIZE,
	FOUND_COMPACT_CALL,

	FOUND_BAD_RULE,
	FOUND_OVERRIDE,
	FOUND_SAMPLED,
	FOUND_SAMPLED_COMPARABLE,
	FOUND_SAMPLED_DIFFERENT,
	FOUND_RETURN,
	FOUND_RETURN_COMPARABLE,
	FOUND_RETURN_DIFFERENT,
	FOUND_CORRECTED_RETURN,
	FOUND_RECORD,
	FOUND_RECORD_DIFFERENT,

	FOUND_TRAMPOLINE,
	FOUND_NO_SIGNAL_RULE,
	FOUND_POOR_SIGNAL_RULE,
	FOUND_OTHER_SIGNAL_RULE,

	FOUND_STUB,
	FOUND_BAD_STUB,
	FOUND_NAMELESS_STUB,
	FOUND_LISTED_STUB,
	FOUND_OTHER_STUB_NAME,
	FOUND_STRAY_STUB,
	FOUND_LINKER_LABEL,
	FOUND_OTHER_LINKER_LABEL,
	FOUND_IMPORT_WITHOUT_STUB,
	FOUND_STUB_ENTRY,
	FOUND_OTHER_STUB_RULE,

	FOUND_INSTRUCTION,
	FOUND_BAD_INSTRUCTION,
	FOUND_CLONE,
	FOUND_BAD_CLONE,
	FOUND_ONLY_CALLER,
	FOUND_BAD_ONLY_CALLER,
	FOUND_BAD_FUNCTION_START,
	FOUND_BAD_FUNCTION_END,
	FINDING_COUNT,
};

struct findings {
	struct {
		uint64_t count, first_address;
	} of[FINDING_COUNT];
	const char *stub_name; // of the first stub that has one
	FILE *details;	       // where each difference is listed, or NULL
};

void findings_note(struct findings *findings, enum finding finding, uint64_t address);
// The same, with the details of a difference.
void findings_explain(struct findings *findings, enum finding finding, uint64_t address,
		      const char *format, ...) PRINTF_LIKE(4, 5);

void findings_print_counts(const struct findings *findings, FILE *out);
// Returns whether there are any.
bool findings_print_faults(const struct findings *findings, FILE *out);
