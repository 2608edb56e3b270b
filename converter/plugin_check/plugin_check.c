#include "plugin_check/plugin_check.h"

#include <inttypes.h>

#include "base/text.h"
#include "plugin_check/lone_binary.h"
#include "plugin_check/trial.h"

enum {
	MIN_FUNCTIONS_WITH_A_CALL = 8 // among so many, one surely makes a call
};

static void print_line(FILE *out, const char *label, const char *text)
{
	fputs(label, out);
	text_print(out, text);
	fputc('\n', out);
}

static void print_identity(const struct p2p_arch *arch, FILE *out)
{
	fprintf(out, "%-10s %u-bit  e_machine %-5u", arch->name, arch->word_size * 8U,
		arch->elf_machine);
}

void plugin_list_print(const struct plugin_set *plugins, FILE *out)
{
	const struct plugin_entry *entry;
	const char *text;

	for (size_t i = 0; (entry = plugin_set_entry(plugins, i)); i++) {
		print_identity(&entry->arch, out);
		fputc(' ', out);
		text_print(out, entry->path);
		if (entry->replaced_by)
			print_line(out, ", replaced by ", entry->replaced_by);
		else
			fputc('\n', out);
	}
	for (size_t i = 0; (text = plugin_set_refusal(plugins, i)); i++)
		print_line(out, "refused: ", text);
	for (size_t i = 0; (text = plugin_set_folder(plugins, i)); i++)
		print_line(out, "searched: ", text);
}

static void print_descriptor(const struct p2p_arch *arch, FILE *out)
{
	const struct {
		const char *name;
		bool is_present;
	} hooks[] = {
		{ "call_size", arch->call_size },
		{ "override_rule", arch->override_rule },
		{ "fallback_rule", arch->fallback_rule },
		{ "repair_chain", arch->repair_chain },
		{ "adjust_symbol", arch->adjust_symbol },
		{ "find_stub", arch->find_stub },
		{ "instruction_at", arch->instruction_at },
		{ "clone_result", arch->clone_result },
		{ "only_caller", arch->only_caller },
		{ "function_start", arch->function_start },
		{ "function_end", arch->function_end },
	};
	bool has_hooks = false;

	print_identity(arch, out);
	fprintf(out, " %u registers: valid\n  recorded on:", arch->register_count);
	for (const char *const *machine = arch->recorded_on; *machine; machine++)
		fprintf(out, " %s", *machine);
	fputs("\n  hooks:", out);
	for (size_t i = 0; i < COUNT_OF(hooks); i++) {
		if (hooks[i].is_present)
			fprintf(out, " %s", hooks[i].name);
		has_hooks |= hooks[i].is_present;
	}
	fputs(has_hooks ? "\n" : " none\n", out);
}

static void print_counts(const struct trial *trial, FILE *out)
{
	static const struct {
		enum finding finding;
		const char *text;
	} lines[] = {
		{ FOUND_FUNCTION, "functions with CFI" },
		{ FOUND_ROW, "rows of CFI" },
		{ FOUND_CALL, "possible return addresses" },
		{ FOUND_STUB, "addresses in stubs" },
		{ FOUND_INSTRUCTION, "places where instruction_at answers" },
		{ FOUND_CLONE, "places where clone_result answers" },
		{ FOUND_ONLY_CALLER, "of the first functions where only_caller answers" },
		{ FOUND_OVERRIDE, "places where override_rule answers" },
		{ FOUND_FALLBACK_COMPARABLE, "rows where fallback_rule can be compared with CFI" },
		{ FOUND_FALLBACK_DIFFERENT, "of them with another CFA" },
	};

	fprintf(out, "%9" PRIu64 " bytes of code\n", trial->code_size);
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		enum finding finding = lines[i].finding;

		fprintf(out, "%9" PRIu64 " %s", trial->findings[finding].count, lines[i].text);
		if (finding == FOUND_STUB && trial->stub_name) {
			fputs(", such as ", out);
			text_print(out, trial->stub_name);
		} else if (trial->findings[finding].count) {
			fprintf(out, ", first at %#" PRIx64,
				trial->findings[finding].first_address);
		}
		fputc('\n', out);
	}
}

// Returns how many kinds there are.
static unsigned print_faults(const struct trial *trial, const struct p2p_arch *arch, FILE *out)
{
	// Hand-written code and the cold parts of functions start in other ways, but most do not.
	uint64_t functions = trial->findings[FOUND_FUNCTION].count, odd = functions / 2;
	const struct {
		enum finding finding;
		uint64_t tolerated;
		const char *text;
	} faults[] = {
		{ FOUND_ENTRY_OTHER_SP, odd, "on entry, CFI uses another register than dwarf_sp" },
		{ FOUND_ENTRY_OTHER_LINK, odd,
		  "on entry, the return address is not where dwarf_ra says" },
		{ FOUND_ENTRY_OTHER_OFFSET, odd,
		  "on entry, the CFA is not where sp_from_cfa says" },
		{ FOUND_UNREADABLE_CFI, odd,
		  "CFI is unreadable, or needs more than `registers` lists" },
		{ FOUND_UNALIGNED_ROW, odd, "rows of CFI start between multiples of insn_align" },
		{ FOUND_BAD_CALL_SIZE, 0, "call_size is too large, or no multiple of insn_align" },
		{ FOUND_BAD_RULE, 0, "a rule names an unlisted register, or is out of range" },
		{ FOUND_BAD_STUB, 0,
		  "find_stub gives an unknown kind, or a slot outside the binary" },
		{ FOUND_BAD_INSTRUCTION, 0, "instruction_at gives a flow or a size out of range" },
		{ FOUND_BAD_CLONE, 0, "clone_result names an unlisted register" },
		{ FOUND_BAD_ONLY_CALLER, 0, "only_caller gives an address outside the code" },
		{ FOUND_BAD_FUNCTION_START, 0, "function_start gives an address past the site" },
		{ FOUND_BAD_FUNCTION_END, 0, "function_end gives an address out of range" },
	};
	unsigned count = 0;

	for (size_t i = 0; i < COUNT_OF(faults); i++) {
		enum finding finding = faults[i].finding;

		if (trial->findings[finding].count <= faults[i].tolerated)
			continue;
		fprintf(out, "fault: %s (%" PRIu64 " times, first at %#" PRIx64 ")\n",
			faults[i].text, trial->findings[finding].count,
			trial->findings[finding].first_address);
		count++;
	}
	if (arch->call_size && !trial->findings[FOUND_CALL].count &&
	    functions >= MIN_FUNCTIONS_WITH_A_CALL) {
		fputs("fault: call_size finds no call at all\n", out);
		count++;
	}
	return count;
}

struct error *plugin_check_run(const char *plugin_path, const char *binary_path, FILE *out)
{
	AUTO(plugin_set_free) struct plugin_set *plugins = NULL;
	SCOPED(lone_binary_release) struct lone_binary lone = { 0 };
	SCOPED(trial_release) struct trial trial = { 0 };
	const struct plugin_entry *entry;

	TRY(plugin_set_load_file(plugin_path, &plugins));
	for (size_t i = 0; (entry = plugin_set_entry(plugins, i)); i++)
		print_descriptor(&entry->arch, out);
	if (!binary_path)
		return NULL;

	TRY(lone_binary_open(binary_path, plugins, &lone));
	const struct p2p_arch *arch = binary_info(lone.binary)->arch;
	fprintf(out, "trying %s", arch->name);
	print_line(out, " on ", binary_path);
	fflush(out); // in case a hook crashes

	struct error *err = trial_run(&trial, lone.binary);
	if (err)
		return error_wrap(err, "%s", binary_path);
	print_counts(&trial, out);
	if (print_faults(&trial, arch, out))
		return error_new("%s: it has faults on %s", plugin_path, binary_path);
	fputs("passed\n", out);
	return NULL;
}
