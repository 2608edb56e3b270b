#include "plugin_check/plugin_check.h"

#include <inttypes.h>

#include "base/shortage.h"
#include "base/text.h"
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

// perf2pprof-step reads this, to tell which plugin a binary gets.
static void print_identity(const struct p2p_arch *arch, FILE *out)
{
	fprintf(out, "%-10s %u-bit  e_machine %-5u", arch->name, arch->word_size * 8U,
		arch->elf_machine);
	if (arch->elf_flags_mask)
		fprintf(out, " e_flags&%#x=%#x", arch->elf_flags_mask, arch->elf_flags);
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
		{ "loses_frame_pointer", arch->loses_frame_pointer },
		{ "call_target", arch->call_target },
		{ "correct_cfi", arch->correct_cfi },
		{ "decode", arch->decode },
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

static void print_gaps_in_code(const struct trial *trial, FILE *out)
{
	const struct listing *listing = trial->listing;
	const uint64_t size = trial->lone->code_size;
	const uint64_t missing = listing->count ? listing_count_missing(listing, trial->lone) : 0;

	if (missing)
		fprintf(out,
			"unchecked: calls and stubs in %" PRIu64
			" bytes: the disassembly covers %" PRIu64 "%% of the code\n",
			missing, (size - missing) * 100 / size);
	for (size_t i = 0; i < trial->lone->code.count; i++) {
		const struct code_range *range = &trial->lone->code.items[i];
		const size_t first = listing_count_below(listing, range->address);

		if (range->is_cut) {
			fprintf(out, "unchecked: all but the first %d MiB",
				MAX_TRIAL_CODE_SIZE >> 20);
			print_line(out, " of ", range->name);
		}
		if (listing->count &&
		    (first == listing->count ||
		     listing->items[first].address - range->address >= range->size))
			print_line(out, "unchecked: the disassembly leaves out ", range->name);
	}
}

// A pass says nothing of what the binary gave no chance to compare.
static void print_gaps(const struct trial *trial, FILE *out)
{
	const struct findings *findings = &trial->findings;
	const bool has_cfi = findings->of[FOUND_ANY_FUNCTION].count;
	const struct {
		bool is_gap;
		const char *text;
	} gaps[] = {
		{ !has_cfi, "registers and rules: the binary has no CFI" },
		{ has_cfi && !findings->of[FOUND_FRAME_POINTER].count,
		  "dwarf_fp: no function's CFI uses a frame pointer" },
		{ !trial->listing->count,
		  "the places and sizes of calls, and the names of stubs: add --disassembly" },
		{ trial->listing->count && !findings->of[FOUND_LISTED_CALL].count,
		  "calls: the disassembly has none" },
		{ !trial->arch->find_stub, "the names of stubs: the plugin has no find_stub" },
		{ !findings->of[FOUND_TRAMPOLINE].count,
		  "signal frames: no trampoline is marked here; try the vDSO and the C library" },
	};

	for (size_t i = 0; i < COUNT_OF(gaps); i++) {
		if (gaps[i].is_gap)
			print_line(out, "unchecked: ", gaps[i].text);
	}
	print_gaps_in_code(trial, out);
}

// Returns whether it passed.
static bool print_verdict(const struct trial *trial, FILE *out)
{
	const struct findings *findings = &trial->findings;

	fprintf(out, "%9" PRIu64 " bytes of code in", trial->lone->code_size);
	for (size_t i = 0; i < trial->lone->code.count; i++) {
		fputc(' ', out);
		text_print(out, trial->lone->code.items[i].name);
	}
	fputc('\n', out);
	findings_print_counts(findings, out);
	print_gaps(trial, out);

	const bool lacks_calls = trial->arch->call_size && !findings->of[FOUND_CALL].count &&
				 !(trial->lone->image.flags & P2P_IMAGE_VDSO) &&
				 findings->of[FOUND_FUNCTION].count >= MIN_FUNCTIONS_WITH_A_CALL;
	if (lacks_calls)
		fputs("fault: call_size finds no call at all\n", out);
	return !findings_print_faults(findings, out) && !lacks_calls;
}

static struct error *try_on_binary(const struct plugin_check *check, const struct lone_binary *lone,
				   FILE *out)
{
	const struct binary_info *info = binary_info(lone->binary);
	const struct shortage_mark mark = shortage_mark();
	SCOPED(mnemonics_release) struct mnemonics mnemonics = { 0 };
	SCOPED(listing_release) struct listing listing = { 0 };
	SCOPED(trial_release)
	struct trial trial = { lone, &listing, info->arch,
			       .findings.details = check->lists_differences ? out : NULL };

	if (!lone->code_size)
		return error_new("%s: it has no code to try", check->binary);
	if (check->disassembly) {
		TRY(mnemonics_load(check->mnemonics, info->elf_machine, &mnemonics));
		TRY(listing_read(check->disassembly, lone, &mnemonics, &listing));
	}
	fprintf(out, "trying %s", info->arch->name);
	print_line(out, " on ", check->binary);
	fflush(out); // in case a hook crashes

	trial_run(&trial);
	TRY(shortage_check(mark));
	if (!print_verdict(&trial, out))
		return error_new("%s: it has faults on %s%s", check->plugin, check->binary,
				 check->lists_differences ? "" : "; -v lists them");
	fputs("passed\n", out);
	return NULL;
}

struct error *plugin_check_run(const struct plugin_check *check, FILE *out)
{
	AUTO(plugin_set_free) struct plugin_set *plugins = NULL;
	SCOPED(lone_binary_release) struct lone_binary lone = { 0 };
	const struct plugin_entry *entry;

	TRY(plugin_set_load_file(check->plugin, &plugins));
	for (size_t i = 0; (entry = plugin_set_entry(plugins, i)); i++)
		print_descriptor(&entry->arch, out);
	if (!check->binary)
		return NULL;
	TRY(lone_binary_open(check->binary, plugins, &lone));
	return try_on_binary(check, &lone, out);
}
