#include "plugin_check/findings.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "plugin_check/lines.h"

enum {
	// Hand-written code and the cold parts of functions do odd things, but most do not.
	MOST = 50,
	// Compilers let CFI lag behind in prologues and epilogues, and some in assembly is wrong.
	FEW = 10,
	ALL = 100,
};

// A difference is a fault when it is more than `tolerated` percent of the finding `among`, and
// more than `by_chance`, which spares small binaries.
static const struct kind {
	const char *text;
	bool is_difference;
	enum finding among;
	unsigned tolerated, by_chance;
} kinds[FINDING_COUNT] = {
	[FOUND_ANY_FUNCTION] = { .text = "functions with CFI" },
	[FOUND_UNREADABLE_CFI] = { .text = "CFI is unreadable, or needs more than `registers` "
					   "lists",
				   true,
				   FOUND_ANY_FUNCTION,
				   1 },
	[FOUND_UNALIGNED_ROW] = { .text = "rows of CFI start between multiples of insn_align",
				  true,
				  FOUND_ANY_FUNCTION,
				  MOST },
	[FOUND_FUNCTION] = { .text = "functions whose first row can be compared" },
	[FOUND_ENTRY_OTHER_SP] = { .text = "on entry, CFI uses another register than dwarf_sp",
				   true,
				   FOUND_FUNCTION,
				   MOST },
	[FOUND_ENTRY_OTHER_LINK] = { .text = "on entry, the return address is not where dwarf_ra "
					     "says",
				     true,
				     FOUND_FUNCTION,
				     MOST },
	[FOUND_ENTRY_OTHER_OFFSET] = { .text = "on entry, the CFA is not where sp_from_cfa says",
				       true,
				       FOUND_FUNCTION,
				       MOST },
	[FOUND_FRAME_POINTER] = { .text = "functions with a frame pointer" },
	[FOUND_OTHER_FRAME_POINTER] = { .text = "the frame pointer in CFI is not dwarf_fp",
					true,
					FOUND_FRAME_POINTER,
					75 },
	[FOUND_LINK_SAVER] = { .text = "functions that save the link register" },
	[FOUND_LINK_SAVER_WITHOUT_CALL] = { .text = "call_size finds no call in a function that "
						    "saves the "
						    "link register",
					    true,
					    FOUND_LINK_SAVER,
					    MOST,
					    4 },

	[FOUND_CALL] = { .text = "possible return addresses" },
	[FOUND_BAD_CALL_SIZE] = { .text = "call_size is too large, or no multiple of insn_align",
				  true },
	[FOUND_LISTED_CALL] = { .text = "calls in the disassembly" },
	[FOUND_MISSED_CALL] = { .text = "call_size finds no call where one returns", true },
	[FOUND_OTHER_CALL_SIZE] = { .text = "call_size does not lead back to the call", true },
	[FOUND_FALSE_CALL] = { .text = "call_size finds a call where none returns", true },
	[FOUND_OTHER_USUAL_SIZE] = { .text = "usual_call_size does not lead back into the call",
				     true,
				     FOUND_LISTED_CALL,
				     FEW },
	[FOUND_COMPACT_CALL] = { .text = "usual_call_size counts a delay slot that the call lacks",
				 true,
				 FOUND_LISTED_CALL,
				 ALL },

	[FOUND_BAD_RULE] = { .text = "a rule names an unlisted register, or is out of range",
			     true },
	[FOUND_OVERRIDE] = { .text = "places where override_rule answers" },
	[FOUND_SAMPLED] = { .text = "instructions with CFI that were tried" },
	[FOUND_SAMPLED_COMPARABLE] = { .text = "instructions where the plugin's rule can be "
					       "compared" },
	[FOUND_SAMPLED_DIFFERENT] = { .text = "at an instruction, the plugin's rule is not the "
					      "CFI's",
				      true,
				      FOUND_SAMPLED_COMPARABLE,
				      MOST,
				      2 },
	[FOUND_RETURN] = { .text = "return addresses with CFI" },
	[FOUND_RETURN_COMPARABLE] = { .text = "return addresses where the plugin's rule can be "
					      "compared" },
	[FOUND_RETURN_DIFFERENT] = { .text = "at a return address, the plugin's rule is not the "
					     "CFI's",
				     true,
				     FOUND_RETURN_COMPARABLE,
				     FEW,
				     2 },
	[FOUND_CORRECTED_RETURN] = { .text = "at a return address, correct_cfi changes the frame",
				     true,
				     FOUND_RETURN,
				     FEW,
				     2 },
	[FOUND_RECORD] = { .text = "return addresses where a frame record can be compared" },
	[FOUND_RECORD_DIFFERENT] = { .text = "without a file, fallback_rule's frame record is not "
					     "the "
					     "CFI's",
				     true,
				     FOUND_RECORD,
				     MOST },

	[FOUND_TRAMPOLINE] = { .text = "signal trampolines" },
	[FOUND_NO_SIGNAL_RULE] = { .text = "a signal trampoline has no signal rule", true },
	[FOUND_POOR_SIGNAL_RULE] = { .text = "a signal rule does not read a register from the "
					     "stack",
				     true },
	[FOUND_OTHER_SIGNAL_RULE] = { .text = "a signal rule reads another word than CFI does",
				      true },

	[FOUND_STUB] = { .text = "addresses in stubs" },
	[FOUND_BAD_STUB] = { .text = "find_stub gives an unknown kind, or a slot outside the "
				     "binary",
			     true },
	[FOUND_NAMELESS_STUB] = { .text = "find_stub leads to no name", true, FOUND_STUB, ALL },
	[FOUND_LISTED_STUB] = { .text = "stubs in the disassembly" },
	[FOUND_OTHER_STUB_NAME] = { .text = "find_stub does not lead to the name in the "
					    "disassembly",
				    true },
	[FOUND_STRAY_STUB] = { .text = "find_stub passes over a stub outside the PLT",
			       true,
			       FOUND_STRAY_STUB,
			       ALL },
	[FOUND_LINKER_LABEL] = { .text = "stubs that the linker has labelled" },
	[FOUND_OTHER_LINKER_LABEL] = { .text = "find_stub does not lead to the name in the "
					       "linker's label",
				       true,
				       FOUND_LINKER_LABEL,
				       MOST },
	[FOUND_IMPORT_WITHOUT_STUB] = { .text = "find_stub does not find the stub of an imported "
						"function",
					true },
	[FOUND_STUB_ENTRY] = { .text = "stubs without CFI" },
	[FOUND_OTHER_STUB_RULE] = { .text = "on entry to a stub, fallback_rule loses the caller",
				    true,
				    FOUND_STUB_ENTRY,
				    MOST },

	[FOUND_INSTRUCTION] = { .text = "places where instruction_at answers" },
	[FOUND_BAD_INSTRUCTION] = { .text = "instruction_at gives a flow or a size out of range",
				    true },
	[FOUND_CLONE] = { .text = "places where clone_result answers" },
	[FOUND_BAD_CLONE] = { .text = "clone_result names an unlisted register", true },
	[FOUND_ONLY_CALLER] = { .text = "of the first functions where only_caller answers" },
	[FOUND_BAD_ONLY_CALLER] = { .text = "only_caller gives an address outside the code", true },
	[FOUND_BAD_FUNCTION_START] = { .text = "function_start gives an address past the site",
				       true },
	[FOUND_BAD_FUNCTION_END] = { .text = "function_end gives an address out of range", true },
};

static void record(struct findings *findings, enum finding finding, uint64_t address,
		   const char *details)
{
	if (!findings->of[finding].count++)
		findings->of[finding].first_address = address;
	if (!findings->details || !kinds[finding].is_difference)
		return;
	fprintf(findings->details, "%#" PRIx64 ": %s%s", address, kinds[finding].text,
		*details ? ": " : "");
	text_print(findings->details, details);
	fputc('\n', findings->details);
}

void findings_note(struct findings *findings, enum finding finding, uint64_t address)
{
	record(findings, finding, address, "");
}

void findings_explain(struct findings *findings, enum finding finding, uint64_t address,
		      const char *format, ...)
{
	char details[LINE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(details, sizeof(details), format, arguments);
	va_end(arguments);
	record(findings, finding, address, details);
}

static bool is_fault(const struct findings *findings, enum finding finding)
{
	const struct kind *kind = &kinds[finding];

	return kind->is_difference && findings->of[finding].count > kind->by_chance &&
	       findings->of[finding].count * ALL >
		       findings->of[kind->among].count * kind->tolerated;
}

void findings_print_counts(const struct findings *findings, FILE *out)
{
	for (enum finding finding = 0; finding < FINDING_COUNT; finding++) {
		if (!findings->of[finding].count || is_fault(findings, finding))
			continue;
		fprintf(out, "%9" PRIu64 " %s%s", findings->of[finding].count,
			kinds[finding].is_difference ? "  tolerated: " : "", kinds[finding].text);
		if (finding == FOUND_STUB && findings->stub_name) {
			fputs(", such as ", out);
			text_print(out, findings->stub_name);
		}
		fputc('\n', out);
	}
}

bool findings_print_faults(const struct findings *findings, FILE *out)
{
	bool has_faults = false;

	for (enum finding finding = 0; finding < FINDING_COUNT; finding++) {
		const uint64_t count = findings->of[finding].count;

		if (!is_fault(findings, finding))
			continue;
		fprintf(out, "fault: %s (%" PRIu64 " time%s, first at %#" PRIx64 ")\n",
			kinds[finding].text, count, text_plural(count),
			findings->of[finding].first_address);
		has_faults = true;
	}
	return has_faults;
}
