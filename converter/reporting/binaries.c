#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "naming/stored_names.h"
#include "reporting/explain.h"
#include "reporting/jit_code.h"
#include "reporting/remedies.h"

// Of all samples: in nameless code altogether, and in that of a binary that is then listed.
enum {
	NOTABLE_NAMELESS_PERCENT = 5,
	LISTED_NAMELESS_PERCENT = 1,
};

static const char not_found[] = "binaries not found, so without names or unwinding";

static const struct warning_kind missing_binary = {
	.name = "missing_binary",
	.cause = not_found,
	.remedy =
		"pass --debug-dir a folder that has them, or use --symfs; -v lists the paths tried",
};
static const struct warning_kind mismatched_binary = {
	.name = "build_id_mismatch",
	.cause = "binaries not used, as their build ID is not the recorded one",
	.remedy = "record again, or supply the recorded build with --debug-dir or --symfs",
};
static const struct warning_kind ambiguous_binary = {
	.name = "ambiguous_binary",
	.cause = "binaries not used, as the recording lists several builds at their path and does "
		 "not say which was mapped",
	.remedy = "record with --buildid-mmap, or convert while the processes run",
};
static const struct warning_kind unreadable_binary = {
	.name = "unreadable_binary",
	.cause = "binaries not used, as they are damaged or not ELF",
	.remedy = "-v says what is wrong with each",
};
static const struct warning_kind missing_vdso = {
	.name = "missing_binary",
	.cause = not_found,
	.remedy = "record with --no-buildid-mmap, so that perf keeps a copy of the vDSO for "
		  "perf archive and --buildid-dir",
};
static const struct warning_kind no_symbols = {
	.name = "no_symbols",
	.cause = "binaries with no names for much of their sampled code",
	.remedy = "install their debug packages, such as Debian's -dbg or -dbgsym, or use "
		  "--debug-dir or --debuginfod; -v lists the paths tried",
	.is_advice = true,
};

static const struct warning_kind *const warnings_by_status[] = {
	[BINARY_MISSING] = &missing_binary,
	[BINARY_MISMATCH] = &mismatched_binary,
	[BINARY_DAMAGED] = &unreadable_binary,
	[BINARY_AMBIGUOUS] = &ambiguous_binary,
};

static void warn(struct warnings *warnings, const struct warning_kind *kind,
		 const struct binary_report *binary)
{
	AUTO(free)
	char *text = memory_format("%s (in %" PRIu64 " stack%s)", binary->path,
				   binary->stack_samples, text_plural(binary->stack_samples));

	warnings_add_weighted(warnings, kind, binary->stack_samples, text);
}

static void warn_of_binary(const struct explainer *explainer,
			   const struct binary_statistics *binary, enum runtime jit_runtime)
{
	struct warnings *warnings = explainer->warnings;
	const struct recording *recording = explainer->context->recording;
	const struct binary_report *report = &binary->report;
	const struct warning_kind *of_jit_code = jit_code_warning(binary, jit_runtime);
	// A perf map may have named all of a file that is not to be had. simpleperf had the file,
	// so the few that it left would have no names anyway.
	const bool is_stored = !strcmp(report->symbol_source, STORED_ORIGIN);
	const bool lacks_names = (is_stored ? 2 : 1) * binary->named_addresses < binary->addresses;
	const bool is_vdso = text_starts_with(report->path, "[vdso");

	if (of_jit_code)
		warn(warnings, of_jit_code, report);
	else if (binary->was_sought && lacks_names && warnings_by_status[binary->status])
		warn(warnings,
		     is_vdso && !*report->build_id && recording_asks_for_build_ids(recording)
			     ? &missing_vdso
			     : warnings_by_status[binary->status],
		     report);
	if (binary->risk)
		warn(warnings, mismatch_risk_warning(binary->risk, report, recording), report);
}

// The vDSO is always stripped, and nobody can be asked to do anything about that.
static bool could_have_names(const struct binary_statistics *binary)
{
	return binary->was_found && binary->report.path[0] != '[';
}

// A program that exports most of its functions may still spend its time in the others.
static void warn_of_nameless_code(struct warnings *warnings, const struct statistics *statistics)
{
	const uint64_t samples = statistics->stacks.samples;
	uint64_t nameless = 0;
	char share[SHARE_TEXT_SIZE];

	for (size_t i = 0; i < statistics->binaries.count; i++) {
		const struct binary_statistics *binary = INTERNER_AT(&statistics->binaries, i);
		nameless += could_have_names(binary) ? binary->nameless_samples : 0;
	}
	for (size_t i = 0; i < statistics->binaries.count; i++) {
		const struct binary_statistics *binary = INTERNER_AT(&statistics->binaries, i);
		if (!could_have_names(binary))
			continue;

		if (100 * nameless > NOTABLE_NAMELESS_PERCENT * samples &&
		    100 * binary->nameless_samples > LISTED_NAMELESS_PERCENT * samples) {
			AUTO(free)
			char *text = memory_format(
				"%s (nameless code is running in %s)", binary->report.path,
				share_of_stacks(binary->nameless_samples, samples, share));
			warnings_add_weighted(warnings, &no_symbols,
					      samples + binary->nameless_samples, text);
		} else if (2 * binary->named_addresses < binary->addresses) {
			warn(warnings, &no_symbols, &binary->report);
		}
	}
}

static int compare_binaries(const void *left, const void *right)
{
	const struct binary_report *a = left, *b = right;

	RETURN_IF_ORDERED(COMPARE(b->leaf_samples, a->leaf_samples));
	RETURN_IF_ORDERED(COMPARE(b->stack_samples, a->stack_samples));
	RETURN_IF_ORDERED(strcmp(a->path, b->path));
	RETURN_IF_ORDERED(strcmp(a->build_id, b->build_id));
	return strcmp(a->status, b->status);
}

void explain_binaries(const struct explainer *explainer, struct conversion_report *report)
{
	const struct statistics *statistics = explainer->statistics;
	const enum runtime jit_runtime = remedy_jit_runtime(statistics);

	report->binaries =
		arena_new(&report->arena, statistics->binaries.count, sizeof(*report->binaries));
	for (size_t i = 0; report->binaries && i < statistics->binaries.count; i++) {
		const struct binary_statistics *binary = INTERNER_AT(&statistics->binaries, i);
		warn_of_binary(explainer, binary, jit_runtime);
		report->binaries[report->binary_count++] = binary->report;
	}
	warn_of_nameless_code(explainer->warnings, statistics);
	array_sort(report->binaries, report->binary_count, sizeof(*report->binaries),
		   compare_binaries);
}
