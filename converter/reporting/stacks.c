#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "reporting/explain.h"
#include "reporting/remedies.h"
#include "scanning/options.h"

static const struct warning_kind unmapped_samples = { .name = "unmapped_samples",
						      .is_advice = true };
static const struct warning_kind unfinished_stacks = { .name = "unfinished_stacks",
						       .is_advice = true };
static const struct warning_kind callers_without_call = {
	.name = "callers_without_call",
	.cause = "callers do not stand on calls",
	.remedy = "make sure that the file is the build that ran, then try its plugin with "
		  "--check-plugin and --disassembly",
	.is_advice = true,
};
static const struct warning_kind missing_plugin = {
	.name = "missing_plugin",
	.remedy = "install one or name its folder with --plugin-dir; --list-plugins shows those "
		  "found",
};

static const struct {
	const char *name, *phrase;
} causes[UNWIND_END_COUNT] = {
	[UNWIND_DUMP_EXHAUSTED] = { "dump_exhausted", NULL },
	[UNWIND_NO_DUMP] = { "stack_unreadable", "where the kernel could not copy the stack" },
	[UNWIND_OTHER_STACK] = { "other_stack",
				 "below a signal handler that ran on a stack of its own" },
	[UNWIND_NO_BINARY] = { "no_binary", "in a binary that is missing or was refused" },
	[UNWIND_NO_RULE] = { "no_rule", "in code without unwind tables" },
	[UNWIND_NO_PLUGIN] = { "no_plugin", NULL },
	[UNWIND_BAD_ADDRESS] = { "bad_address", "at an address that is not in mapped code" },
	[UNWIND_NO_PROGRESS] = { "no_progress", "at an unwind rule that leads nowhere" },
	[UNWIND_CHAIN_LIMIT] = { "callchain_limit",
				 "at the kernel's depth limit (kernel.perf_event_max_stack)" },
	[UNWIND_TOO_DEEP] = { "depth_limit", "at the depth limit of 8192 frames" },
	[UNWIND_NO_ROOT] = { "no_root", "where frame pointers stop short of the thread's start" },
	[UNWIND_DEFERRED_LIMIT] = { "deferred_limit", "at the 510 frames of a deferred callchain" },
	[UNWIND_OFF_CPU_LIMIT] = { "off_cpu_limit", "at the 32 frames of --off-cpu" },
	[UNWIND_BRANCH_LIMIT] = { "lbr_limit", "where the hardware's call stack was full" },
	[UNWIND_UNSUPPORTED] = { "unsupported_layout", NULL },
	[UNWIND_NO_REGISTERS] = { "no_registers", "where the pc or the stack pointer is not in the "
						  "register that the plugin names" },
};

_Static_assert(MAX_STACK_DEPTH == 8192, "the message above names it");

const char *share_of_stacks(uint64_t part, uint64_t whole, char text[SHARE_TEXT_SIZE])
{
	double percent = 100.0 * (double)part / (double)whole;

	if (percent < 0.1)
		return "under 0.1% of stacks";
	if (percent > 99 && part < whole)
		return "over 99% of stacks";
	snprintf(text, SHARE_TEXT_SIZE, "%.*f%% of stacks", percent < 10, percent);
	return text;
}

static const char *why_mappings_lack(const struct sum_context *context, uint64_t lost)
{
	const struct recording *recording = context->recording;

	for (size_t i = 0; i < recording->events.count; i++) {
		if (recording->events.items[i]->attr.is_overwritten)
			return "--overwrite discards the records of mappings, so attach to the "
			       "running program with -p";
	}
	if (lost)
		return "perf may have dropped the records of their mappings too";
	if (!context->trusts_times)
		return "without times, samples may come before their mappings, so record with -T";
	return "was the code mapped before this file began, as with --switch-output?";
}

// A few are usual, from processes that are being replaced or torn down.
static void warn_of_unmapped_samples(const struct explainer *explainer, uint64_t lost)
{
	const uint64_t unmapped = explainer->statistics->unmapped_samples;
	const uint64_t all = explainer->statistics->stacks.samples;
	char share[SHARE_TEXT_SIZE];

	if (unmapped > all / 100)
		warnings_add(explainer->warnings, &unmapped_samples,
			     "%s (%" PRIu64 ") are in code that no recorded mapping "
			     "covers, and have no names: %s",
			     share_of_stacks(unmapped, all, share), unmapped,
			     why_mappings_lack(explainer->context, lost));
}

// What to do about the commonest cause, or NULL.
static const char *unfinished_stack_remedy(const struct explainer *explainer)
{
	const struct stack_counts *stacks = &explainer->statistics->stacks;
	const struct recording *recording = explainer->context->recording;
	enum unwind_end commonest = UNWIND_NO_DUMP;
	const bool can_use_chains = remedy_can_use_chains(explainer->statistics,
							  explainer->context->unwind.kernel_arch);
	bool has_dumps = false;

	for (enum unwind_end end = 0; end < UNWIND_END_COUNT; end++) {
		if (causes[end].phrase && stacks->ends[end] > stacks->ends[commonest])
			commonest = end;
	}
	for (size_t i = 0; i < recording->events.count; i++)
		has_dumps |=
			(recording->events.items[i]->attr.sample_type & SAMPLE_STACK_USER) != 0;
	if (stack_is_broken(commonest))
		return remedy_for_broken_stacks(explainer->statistics, commonest, has_dumps,
						can_use_chains);
	if (commonest == UNWIND_OTHER_STACK && can_use_chains)
		return "build everything on those stacks with frame pointers, and record with -g";
	if (commonest == UNWIND_DEFERRED_LIMIT || commonest == UNWIND_BRANCH_LIMIT)
		return "record with --call-graph dwarf,65528";
	if (commonest == UNWIND_NO_REGISTERS)
		return "record without --user-regs, or else correct the plugin's perf_pc and "
		       "registers";
	if (commonest == UNWIND_OFF_CPU_LIMIT)
		return "record with -e context-switches -c 1 --switch-events -g instead";
	return commonest == UNWIND_CHAIN_LIMIT ? "raise that limit with sysctl" : NULL;
}

static void warn_of_unfinished_stacks(const struct explainer *explainer)
{
	const struct stack_counts *stacks = &explainer->statistics->stacks;
	SCOPED(arena_release) struct arena arena = { 0 };
	const char *text = "";
	char share[SHARE_TEXT_SIZE];
	uint64_t total = 0;

	explain_cut_dumps(explainer);
	for (size_t end = 0; text && end < UNWIND_END_COUNT; end++) {
		if (!causes[end].phrase || !stacks->ends[end])
			continue;
		text = arena_format(&arena, "%s%s%" PRIu64 " %s", text, total ? ", " : "",
				    stacks->ends[end], causes[end].phrase);
		total += stacks->ends[end];
	}

	const char *remedy = unfinished_stack_remedy(explainer);
	if (text && total)
		warnings_add(explainer->warnings, &unfinished_stacks,
			     "%s ended early, under [truncated stack]: %s%s%s",
			     share_of_stacks(total, stacks->samples, share), text,
			     remedy ? ": " : "", remedy ?: "");
}

// Some hand-written code returns to places that it never called from.
static void warn_of_callers_without_call(const struct explainer *explainer)
{
	const struct statistics *statistics = explainer->statistics;
	char share[SHARE_TEXT_SIZE];

	for (size_t i = 0; i < statistics->binaries.count; i++) {
		const struct binary_statistics *binary = INTERNER_AT(&statistics->binaries, i);

		if (binary->samples_without_call > statistics->stacks.samples / 100)
			warnings_add(explainer->warnings, &callers_without_call, "%s (%s)",
				     binary->report.path,
				     share_of_stacks(binary->samples_without_call,
						     statistics->stacks.samples, share));
	}
}

static void warn_of_missing_plugin(const struct explainer *explainer)
{
	const struct stack_counts *stacks = &explainer->statistics->stacks;
	const struct recording *recording = explainer->context->recording;
	const char *machine = recording->machine;
	const char *loss = stacks->ends[UNWIND_NO_PLUGIN] ? "stack dumps were not unwound"
							  : "callers' addresses are inexact";
	bool has_plugin = explainer->context->unwind.kernel_arch;

	if (has_plugin && !stacks->ends[UNWIND_NO_PLUGIN])
		return;

	unsigned elf_machine =
		MAX(recording->elf_machine, explainer->statistics->machine_without_plugin);
	if (machine)
		warnings_add(explainer->warnings, &missing_plugin, "no plugin for %s%s, so %s",
			     has_plugin ? "some tasks on " : "", machine, loss);
	else if (elf_machine)
		warnings_add(explainer->warnings, &missing_plugin,
			     "no plugin for ELF machine %u, so %s", elf_machine, loss);
	else if (stacks->ends[UNWIND_NO_PLUGIN])
		warnings_add(explainer->warnings, &missing_plugin,
			     "no plugin could be chosen, as neither the recording nor a binary "
			     "names the "
			     "architecture, so %s",
			     loss);
}

void explain_stacks(const struct explainer *explainer, struct conversion_report *report)
{
	const struct stack_counts *stacks = &explainer->statistics->stacks;

	report->unfinished =
		arena_new(&report->arena, UNWIND_END_COUNT, sizeof(*report->unfinished));
	for (size_t end = UNWIND_COMPLETE + 1; report->unfinished && end < UNWIND_END_COUNT; end++)
		report->unfinished[report->unfinished_count++] =
			(struct unfinished_report){ causes[end].name, stacks->ends[end] };
	warn_of_unmapped_samples(explainer, report->lost_samples);
	warn_of_unfinished_stacks(explainer);
	warn_of_callers_without_call(explainer);
	warn_of_missing_plugin(explainer);
}
