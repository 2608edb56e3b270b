#include <inttypes.h>
#include <stdio.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "convert/findings.h"

enum {
	LARGEST_DUMP = 65528,
	SHARE_TEXT_SIZE = 64
};

#define HARDWARE_TRACE_REMEDY \
	"turn it into samples with perf inject --itrace=i100usg -i FILE -o NEW"

static const struct warning_kind lost_samples = {
	.name = "lost_samples",
	.remedy = "record with a larger buffer (-m), a lower rate (-F) or a smaller stack dump",
};
static const struct warning_kind damaged_records = { .name = "damaged_records" };
static const struct warning_kind damaged_samples = { .name = "damaged_samples" };
static const struct warning_kind unknown_events = { .name = "unknown_events" };
static const struct warning_kind unknown_records = { .name = "unknown_records", .is_advice = true };
static const struct warning_kind incomplete_maps = {
	.name = "incomplete_maps",
	.remedy = "record with a longer --proc-map-timeout",
};
static const struct warning_kind hardware_trace = {
	.name = "hardware_trace",
	.remedy = HARDWARE_TRACE_REMEDY,
	.is_advice = true,
};
static const struct warning_kind deferred_chains = { .name = "missing_deferred_chains",
						     .is_advice = true };
static const struct warning_kind no_switch_records = {
	.name = "no_switch_records",
	.remedy = "for off-CPU time, record with --switch-events",
	.is_advice = true,
};
static const struct warning_kind no_switch_samples = {
	.name = "no_switch_samples",
	.remedy =
		"record with -e sched:sched_switch (or -e context-switches -c 1) and a call graph",
	.is_advice = true,
};
static const struct warning_kind unfinished_waits = {
	.name = "unfinished_waits",
	.remedy = "each counts only as a switch, in the other columns",
	.is_advice = true,
};
static const struct warning_kind unmapped_samples = { .name = "unmapped_samples",
						      .is_advice = true };
static const struct warning_kind small_dump = { .name = "small_stack_dump", .is_advice = true };
static const struct warning_kind unfinished_stacks = { .name = "unfinished_stacks",
						       .is_advice = true };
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
};

_Static_assert(MAX_STACK_DEPTH == 8192, "the message above names it");

// "12% of stacks", never rounded to none or to all
static const char *share_of_stacks(uint64_t part, uint64_t whole, char text[SHARE_TEXT_SIZE])
{
	double percent = 100.0 * (double)part / (double)whole;

	if (percent < 0.1)
		return "under 0.1% of stacks";
	if (percent > 99 && part < whole)
		return "over 99% of stacks";
	snprintf(text, SHARE_TEXT_SIZE, "%.*f%% of stacks", percent < 10, percent);
	return text;
}

static void warn_of_records(struct warnings *warnings, const struct warning_kind *kind,
			    const struct record_count *records, const char *noun, const char *fate)
{
	if (records->count)
		warnings_add(warnings, kind,
			     "%" PRIu64 " %s%s %s; the first, of type %" PRIu32
			     ", is at offset %" PRIu64 "%s%s",
			     records->count, noun, text_plural(records->count), fate, records->type,
			     records->offset, records->part ? " of " : "", records->part ?: "");
}

// Adds the samples in some state to what the scanner counted.
static struct record_count with_samples(const struct census *census, enum sample_state state,
					struct record_count records)
{
	for (size_t i = 0; i < census->tallies->count; i++)
		record_count_merge(&records, &census->tallies->items[i]->damaged[state]);
	return records;
}

static void warn_of_input(const struct census *census, uint64_t lost)
{
	struct conversion *conversion = census->conversion;
	const struct scan_counts *counts = &conversion->counts;
	struct warnings *warnings = &conversion->warnings;
	const struct record_count damaged = with_samples(census, SAMPLE_USELESS, counts->damaged);
	const struct record_count oversized =
		with_samples(census, SAMPLE_OVERSIZED, counts->oversized);
	const struct record_count partly =
		with_samples(census, SAMPLE_CUT, (struct record_count){ 0 });

	if (lost)
		warnings_add(warnings, &lost_samples,
			     "%" PRIu64
			     " sample%s (%.1f%%) lost while recording, and not in the profile",
			     lost, text_plural(lost),
			     100.0 * (double)lost / ((double)lost + (double)census->samples));
	warn_of_records(warnings, &damaged_records, &damaged, "damaged record",
			"skipped, too short for the contents");
	warn_of_records(warnings, &damaged_records, &oversized, "damaged record",
			"so large as to hide later samples, which are lost");
	warn_of_records(warnings, &damaged_records, &counts->impossible, "damaged record",
			"of an impossible type skipped");
	warn_of_records(warnings, &damaged_samples, &partly, "damaged sample",
			"counted without all of the stack");
	warn_of_records(warnings, &unknown_events, &counts->without_event, "sample",
			"of an unknown event skipped");
	warn_of_records(warnings, &unknown_records, &counts->unknown, "record",
			"of unknown type skipped");
	if (counts->has_incomplete_maps)
		warnings_add(warnings, &incomplete_maps,
			     "perf gave up reading the mappings of a process");
	if (conversion->reader.hardware_trace_size)
		warnings_add(warnings, &hardware_trace,
			     "%" PRIu64 " bytes of hardware trace were not decoded",
			     conversion->reader.hardware_trace_size);
	if (counts->deferred_without_chain)
		warnings_add(
			warnings, &deferred_chains,
			"%" PRIu64
			" sample%s without user frames: the deferred callchain was not recorded",
			counts->deferred_without_chain,
			text_plural(counts->deferred_without_chain));
	if (conversion->catalog.lacks_switch_ins)
		warnings_add(
			warnings, &no_switch_records,
			"the recording shows when tasks left the CPU, but not when they returned");
	if (counts->open_waits && conversion->catalog.switches != SWITCHES_NONE)
		warnings_add(warnings, &unfinished_waits,
			     "off_cpu leaves out %" PRIu64 " wait%s that outlasted the recording",
			     counts->open_waits, text_plural(counts->open_waits));
	if (census->time_without_stack)
		warnings_add(warnings, &no_switch_samples,
			     "%.3f s of off-CPU time began at switches without a sample, and is "
			     "under [no stack]",
			     (double)census->time_without_stack / 1e9);
}

static const char *why_mappings_lack(const struct conversion *conversion, uint64_t lost)
{
	const struct recording *recording = conversion_recording(conversion);

	for (size_t i = 0; i < recording->events.count; i++) {
		if (recording->events.items[i]->attr.is_overwritten)
			return "--overwrite discards the records of mappings, so attach to the "
			       "running program with -p";
	}
	if (lost)
		return "perf may have dropped the records of their mappings too";
	if (!conversion->trusts_times)
		return "without times, samples may come before their mappings, so record with -T";
	return "was the code mapped before this file began, as with --switch-output?";
}

// A few are usual, from processes that are being replaced or torn down.
static void warn_of_unmapped_samples(const struct census *census, uint64_t lost)
{
	char share[SHARE_TEXT_SIZE];

	for (size_t i = 0; i < census->sources.count; i++) {
		const struct symbol_source *source = census_source(census, i);
		if (!source->example && source->leaf_samples > census->samples / 100)
			warnings_add(&census->conversion->warnings, &unmapped_samples,
				     "%s (%" PRIu64 ") are in code that no recorded mapping "
				     "covers, and have no names: %s",
				     share_of_stacks(source->leaf_samples, census->samples, share),
				     source->leaf_samples,
				     why_mappings_lack(census->conversion, lost));
	}
}

static void warn_of_small_dump(const struct census *census)
{
	const struct recording *recording = conversion_recording(census->conversion);
	struct warnings *warnings = &census->conversion->warnings;
	char share[SHARE_TEXT_SIZE], size[SHARE_TEXT_SIZE];
	char remedy[SHARE_TEXT_SIZE] = "frame pointers (-g), as no dump is larger";
	const uint64_t count = census->ends[UNWIND_DUMP_EXHAUSTED];
	uint32_t dump = 0;

	for (size_t i = 0; i < recording->events.count; i++)
		dump = MAX(dump, recording->events.items[i]->attr.stack_dump_size);
	snprintf(size, sizeof(size), dump % 1024 ? "%u-byte" : "%u KB",
		 dump % 1024 ? dump : dump / 1024);
	if (dump < LARGEST_DUMP)
		snprintf(remedy, sizeof(remedy), "--call-graph dwarf,%u",
			 MIN(MAX(2 * dump, 1024), LARGEST_DUMP));
	warnings_add(warnings, &small_dump,
		     "%s ran past the %s dump: record with %s (%" PRIu64 " of %" PRIu64
		     " were cut)",
		     share_of_stacks(count, census->samples, share), size, remedy, count,
		     census->samples);
}

// What to do about the commonest cause, or NULL.
static const char *unfinished_stack_remedy(const struct census *census)
{
	const struct recording *recording = conversion_recording(census->conversion);
	size_t commonest = UNWIND_NO_DUMP;
	bool has_dumps = false;

	for (size_t end = 0; end < UNWIND_END_COUNT; end++) {
		if (causes[end].phrase && census->ends[end] > census->ends[commonest])
			commonest = end;
	}
	for (size_t i = 0; i < recording->events.count; i++)
		has_dumps |=
			(recording->events.items[i]->attr.sample_type & SAMPLE_STACK_USER) != 0;
	if (commonest == UNWIND_BAD_ADDRESS && !has_dumps)
		return "build with -fno-omit-frame-pointer, or record with --call-graph dwarf";
	if (commonest == UNWIND_NO_RULE || commonest == UNWIND_OTHER_STACK)
		return "frame pointers (-g) may get further";
	return commonest == UNWIND_CHAIN_LIMIT ? "raise that limit with sysctl" : NULL;
}

static void warn_of_unfinished_stacks(const struct census *census)
{
	SCOPED(arena_release) struct arena arena = { 0 };
	const char *text = "";
	char share[SHARE_TEXT_SIZE];
	uint64_t total = 0;

	if (census->ends[UNWIND_DUMP_EXHAUSTED])
		warn_of_small_dump(census);
	for (size_t end = 0; text && end < UNWIND_END_COUNT; end++) {
		if (!causes[end].phrase || !census->ends[end])
			continue;
		text = arena_format(&arena, "%s%s%" PRIu64 " %s", text, total ? ", " : "",
				    census->ends[end], causes[end].phrase);
		total += census->ends[end];
	}

	const char *remedy = unfinished_stack_remedy(census);
	if (text && total)
		warnings_add(&census->conversion->warnings, &unfinished_stacks,
			     "%s ended early, under [truncated stack]: %s%s%s",
			     share_of_stacks(total, census->samples, share), text,
			     remedy ? ": " : "", remedy ?: "");
}

// The machine of some sampled binary that has no plugin, or 0.
static unsigned unknown_elf_machine(const struct census *census)
{
	unsigned machine = conversion_recording(census->conversion)->elf_machine;

	for (size_t i = 0; i < census->sources.count; i++) {
		const struct mapping *mapping = census_source(census, i)->example;
		const struct binary_match *match = mapping ? mapping->object->match : NULL;
		if (match && match->binary && !binary_info(match->binary)->arch)
			machine = MAX(machine, binary_info(match->binary)->elf_machine);
	}
	return machine;
}

static void warn_of_missing_plugin(const struct census *census)
{
	struct conversion *conversion = census->conversion;
	const char *machine = conversion_recording(conversion)->machine;
	const char *loss = census->ends[UNWIND_NO_PLUGIN] ? "stack dumps were not unwound"
							  : "callers' addresses are inexact";
	bool has_plugin = conversion->unwind.kernel_arch;

	if (has_plugin && !census->ends[UNWIND_NO_PLUGIN])
		return;

	unsigned elf_machine = unknown_elf_machine(census);
	if (machine)
		warnings_add(&conversion->warnings, &missing_plugin, "no plugin for %s%s, so %s",
			     has_plugin ? "some tasks on " : "", machine, loss);
	else if (elf_machine)
		warnings_add(&conversion->warnings, &missing_plugin,
			     "no plugin for ELF machine %u, so %s", elf_machine, loss);
	else if (census->ends[UNWIND_NO_PLUGIN])
		warnings_add(&conversion->warnings, &missing_plugin,
			     "no plugin could be chosen, as neither the recording nor a binary "
			     "names the "
			     "architecture, so %s",
			     loss);
}

void findings_of_samples(const struct census *census, struct conversion_report *report)
{
	const struct scan_counts *counts = &census->conversion->counts;

	report->samples = census->samples;
	report->lost_samples = saturating_add(MAX(counts->lost_records, counts->lost_summed),
					      counts->lost_by_hardware);
	report->unfinished =
		arena_new(&report->arena, UNWIND_END_COUNT, sizeof(*report->unfinished));
	for (size_t end = UNWIND_COMPLETE + 1; report->unfinished && end < UNWIND_END_COUNT; end++)
		report->unfinished[report->unfinished_count++] =
			(struct unfinished_report){ causes[end].name, census->ends[end] };
	warn_of_input(census, report->lost_samples);
	warn_of_unmapped_samples(census, report->lost_samples);
	warn_of_unfinished_stacks(census);
	warn_of_missing_plugin(census);
}

struct error *findings_explain_emptiness(const struct census *census)
{
	const struct conversion *conversion = census->conversion;
	const struct reader *reader = &conversion->reader;
	SCOPED(rejects_release) struct rejects rejects = { 0 };
	struct record_count damaged =
		with_samples(census, SAMPLE_USELESS, conversion->counts.damaged);

	for (size_t i = 0; i < census->tallies->count; i++)
		rejects_merge(&rejects, &census->tallies->items[i]->rejects);
	record_count_merge(&damaged, &conversion->counts.without_event);
	record_count_merge(&damaged, &conversion->counts.oversized);
	record_count_merge(&damaged, &conversion->counts.impossible);
	if (rejects.count)
		return filter_error(&conversion->filter, &rejects);
	if (reader->recording.is_statistics)
		return error_new(
			"it is perf stat data, which has counts but no samples: use perf record");
	if (reader->hardware_trace_size)
		return error_new(
			"it has no samples, only a hardware trace: " HARDWARE_TRACE_REMEDY);
	if (reader->early_end)
		return error_new("it has no samples: %s", reader->early_end);
	if (damaged.count)
		return error_new(
			"it has no samples that can be read: it is damaged at offset %" PRIu64,
			damaged.offset);
	if (conversion->converter->selection->events.count && census->tallies->count)
		return error_new("it has no samples of the events that --event names");
	return error_new("it has no samples");
}
