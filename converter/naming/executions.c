#include "naming/executions.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/symbols.h"
#include "naming/flow.h"
#include "naming/observations.h"
#include "profile/executions.h"
#include "profile/transfer.h"
#include "symbolize/discriminator.h"

#define BUILD_FLAGS "-gline-tables-only -fdebug-info-for-profiling"

enum {
	RUNS,
	BYTES,
	SAMPLES,
	COLUMN_COUNT,
};

enum {
	// With fewer, the compiler takes code that runs in a thousandth of the time for cold.
	FEW_SAMPLES = 10000,
	// A program has some code without lines anyway, such as that of static libraries.
	TOLERATED_PERCENT_WITHOUT_LINES = 10,
};

static const struct warning_kind few_samples = {
	.name = "few_samples_for_compiler",
	.cause = "the compiler will take code for cold that is not",
	.remedy = "record for longer or with a higher -F, or --merge several recordings",
};

static const struct warning_kind code_without_lines = {
	.name = "no_lines_for_compiler",
	.cause = "code without line tables for profiling is left out",
	.remedy = "build all of it with " BUILD_FLAGS,
};

static const struct warning_kind no_discriminators = {
	.name = "no_discriminators",
	.cause = "the compiler cannot tell apart the branches within a line",
	.remedy = "build with clang's -fdebug-info-for-profiling or rustc's "
		  "-Zdebug-info-for-profiling",
};

static const struct warning_kind mixed_builds = {
	.name = "mixed_builds",
	.cause = "several builds or programs are summed, whose lines may differ",
	.remedy = "give --binary a build ID, or merge fewer",
};

static const struct warning_kind unfit_event = {
	.name = "unfit_event_for_compiler",
	.cause = "the samples may not show what ran most",
	.remedy = "record cycles, instructions or cpu-clock, or with -b",
};

struct reckoner {
	struct code_listing listing;
	struct observations seen;
	// For each instruction. The first two are zero but while its function is being counted.
	uint64_t *runs, *evidence;
	uint32_t *locations; // in the result, once they are needed
	bool has_packed_discriminators;

	struct profile *result;
	struct transfer transfer; // for labels
	uint32_t mapping, labels;
	struct {
		struct profile_line *items;
		size_t count, capacity;
	} lines;
	uint64_t samples, samples_with_lines;
	bool has_discriminators;
};

static void reckoner_release(struct reckoner *reckoner)
{
	code_listing_release(&reckoner->listing);
	free(reckoner->seen.items);
	free(reckoner->runs);
	free(reckoner->evidence);
	free(reckoner->locations);
	transfer_release(&reckoner->transfer);
	profile_free(reckoner->result);
	free(reckoner->lines.items);
}

static const struct symbol_query *source_of(const struct reckoner *reckoner, size_t instruction)
{
	return &reckoner->listing.sources.items[instruction];
}

static struct discriminator unpack(const struct reckoner *reckoner,
				   const struct source_frame *frame)
{
	return reckoner->has_packed_discriminators
		       ? discriminator_unpack(frame->discriminator)
		       : (struct discriminator){ frame->discriminator, .copies = 1 };
}

static uint32_t location_of(struct reckoner *reckoner, size_t instruction)
{
	const struct symbol_query *source = source_of(reckoner, instruction);
	struct profile *result = reckoner->result;
	uint32_t *id = &reckoner->locations[instruction];

	if (*id)
		return *id;
	reckoner->lines.count = 0;
	for (uint32_t i = 0; i < source->frame_count; i++) {
		const struct source_frame *frame = &source->frames[i];
		const struct profile_function function = {
			.system_name = profile_add_string(result, frame->system_name),
			.start_line = frame->start_line,
		};
		const struct profile_line line = { profile_add_function(result, &function),
						   frame->line,
						   .discriminator = unpack(reckoner, frame).base };

		reckoner->has_discriminators |= frame->discriminator != 0;
		result->failed |= !ARRAY_PUSH(&reckoner->lines, line);
	}
	return *id = profile_add_location(
		       result, &(struct profile_location){ source->address, reckoner->mapping,
							   (uint32_t)reckoner->lines.count,
							   reckoner->lines.items });
}

// `call` may be OUTSIDE.
static void add_call(struct reckoner *reckoner, const struct listed_function *callee, uint64_t call,
		     uint64_t runs)
{
	size_t index;

	if (!runs || !callee->has_entry || !source_of(reckoner, callee->first)->frame_count)
		return;

	const uint32_t stack[] = {
		location_of(reckoner, callee->first),
		code_listing_find(&reckoner->listing, call, &index)
			? location_of(reckoner, index)
			: profile_add_location(reckoner->result, &(struct profile_location){ 0 }),
	};
	const int64_t values[COLUMN_COUNT] = { [RUNS] = saturate_to_signed(runs) };
	profile_add_sample(reckoner->result,
			   &(struct profile_sample){ stack, 2, reckoner->labels, values });
}

// Those of one function, under one set of labels.
struct group {
	const struct listed_function *function;
	const struct observation *first, *end;
};

static size_t instruction_at(const struct reckoner *reckoner, uint64_t address)
{
	size_t index;

	code_listing_find(&reckoner->listing, address, &index);
	return index;
}

// Records get lost, as in an interrupt. A range that no processor could have run is one sign.
// Until they are summed, `runs` hold the difference from the instruction before.
static bool count_range(struct reckoner *reckoner, const struct listed_function *function,
			const struct observation *range)
{
	const size_t first = instruction_at(reckoner, range->address);
	size_t last;

	if (code_listing_find(&reckoner->listing, range->other, &last) != function ||
	    last < first || last > reckoner->listing.instructions.items[first].last_in_line)
		return false;
	reckoner->runs[first] += range->count;
	if (last + 1 < function->end)
		reckoner->runs[last + 1] -= range->count;
	reckoner->evidence[first] += range->count;
	return true;
}

// Returns whether any of the function's code is known to have run.
static bool count_branch_records(struct reckoner *reckoner, struct group group)
{
	const struct listed_function *function = group.function;
	bool has_run = false;

	for (const struct observation *seen = group.first; seen < group.end; seen++) {
		if (seen->kind == OBSERVED_RANGE)
			has_run |= count_range(reckoner, function, seen);
		else if (seen->address == source_of(reckoner, function->first)->address)
			add_call(reckoner, function, seen->other, seen->count);
	}
	for (size_t i = function->first + 1; i < function->end; i++)
		reckoner->runs[i] += reckoner->runs[i - 1];
	return has_run;
}

// Samples in the first block show who calls, whatever the function then does for each caller.
static void share_out_calls(struct reckoner *reckoner, struct group group)
{
	const struct listed_function *function = group.function;
	const uint64_t calls = reckoner->runs[function->first];
	const struct observation *end = group.first;
	size_t block_end = function->first + 1;
	double total = 0;

	while (block_end < function->end &&
	       !reckoner->listing.instructions.items[block_end].starts_block)
		block_end++;
	for (; end < group.end && instruction_at(reckoner, end->address) < block_end; end++)
		total += (double)end->count;
	for (const struct observation *seen = group.first; seen < end; seen++)
		add_call(reckoner, function, seen->other,
			 (uint64_t)((double)calls * (double)seen->count / total + 0.5));
	if (end == group.first)
		add_call(reckoner, function, OUTSIDE, calls);
}

static bool count_samples(struct reckoner *reckoner, struct group group)
{
	for (const struct observation *seen = group.first; seen < group.end; seen++) {
		const size_t index = instruction_at(reckoner, seen->address);

		reckoner->runs[index] = saturating_add(reckoner->runs[index], seen->weight);
		reckoner->evidence[index] += seen->count;
	}
	reckoner->result->failed |= !flow_estimate(&reckoner->listing, group.function,
						   &reckoner->runs[group.function->first]);
	share_out_calls(reckoner, group);
	return true;
}

static int64_t times(uint64_t runs, uint32_t factor)
{
	return runs > INT64_MAX / factor ? INT64_MAX : (int64_t)(runs * factor);
}

// Each run of a loop that was unrolled or vectorized stands for several of its source.
static void add_instruction(struct reckoner *reckoner, size_t index)
{
	const uint64_t runs = reckoner->runs[index];
	const uint32_t location = location_of(reckoner, index);
	const uint32_t copies = unpack(reckoner, source_of(reckoner, index)->frames).copies;
	const int64_t values[] = {
		[RUNS] = times(runs, copies),
		[BYTES] = times(runs, reckoner->listing.instructions.items[index].size),
		[SAMPLES] = saturate_to_signed(reckoner->evidence[index]),
	};

	profile_add_sample(reckoner->result,
			   &(struct profile_sample){ &location, 1, reckoner->labels, values });
}

// Line 0 alone is no proof, unless the compiler made up the whole function.
static bool has_lines(const struct reckoner *reckoner, const struct listed_function *function)
{
	for (size_t i = function->first; i < function->end; i++) {
		const struct symbol_query *source = source_of(reckoner, i);
		if (source->frame_count && (source->frames->line || i == function->first))
			return true;
	}
	return false;
}

static void count_group(struct reckoner *reckoner, struct group group)
{
	const struct listed_function *function = group.function;
	uint64_t samples = 0;

	for (const struct observation *seen = group.first; seen < group.end; seen++)
		samples += seen->kind == OBSERVED_BRANCH ? 0 : seen->count;
	reckoner->samples += samples;
	if (!function || !has_lines(reckoner, function))
		return;

	reckoner->labels = transfer_labels(&reckoner->transfer, group.first->labels);
	if (!(group.first->kind == OBSERVED_SAMPLE ? count_samples : count_branch_records)(reckoner,
											   group))
		return;
	reckoner->samples_with_lines += samples;
	for (size_t i = function->first; i < function->end; i++) {
		if (source_of(reckoner, i)->frame_count)
			add_instruction(reckoner, i);
		reckoner->runs[i] = reckoner->evidence[i] = 0;
	}
}

static void count_all(struct reckoner *reckoner)
{
	const struct observation *const end = reckoner->seen.items + reckoner->seen.count;
	const struct code_listing *listing = &reckoner->listing;
	size_t unused;

	for (struct group group = { .first = reckoner->seen.items }; group.first < end;
	     group.first = group.end) {
		group.function = code_listing_find(listing, group.first->address, &unused);
		group.end = group.first + 1;
		while (group.end < end && group.end->labels == group.first->labels &&
		       code_listing_find(listing, group.end->address, &unused) == group.function)
			group.end++;
		count_group(reckoner, group);
	}
}

static bool list_code(struct reckoner *reckoner, const struct naming_context *context,
		      struct binary *bin)
{
	const struct observations *seen = &reckoner->seen;
	AUTO(free) uint64_t *addresses = memory_new_raw(seen->count, 2 * sizeof(*addresses));

	for (size_t i = 0; addresses && i < seen->count; i++) {
		addresses[2 * i] = seen->items[i].address;
		addresses[2 * i + 1] = seen->items[i].other;
	}
	if (!addresses || !code_listing_make(&reckoner->listing, &context->symbols, bin, addresses,
					     2 * seen->count))
		return false;

	const size_t count = reckoner->listing.sources.count;
	reckoner->runs = memory_new(count, sizeof(*reckoner->runs));
	reckoner->evidence = memory_new(count, sizeof(*reckoner->evidence));
	reckoner->locations = memory_new(count, sizeof(*reckoner->locations));
	return reckoner->runs && reckoner->evidence && reckoner->locations;
}

static bool begin_result(struct reckoner *reckoner, const struct profile *profile,
			 const struct chosen_binary *chosen)
{
	static const char *const names[] = {
		[RUNS] = EXECUTIONS_RUNS, [BYTES] = EXECUTIONS_BYTES, [SAMPLES] = EXECUTIONS_SAMPLES
	};
	struct profile *result = reckoner->result = profile_new(COLUMN_COUNT);
	char id[BUILD_ID_TEXT_SIZE];
	if (!result)
		return false;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		result->columns[i] = (struct profile_column){ profile_add_string(result, names[i]),
							      .unit = result->number_unit };
	result->time_nanos = profile->time_nanos;
	result->duration_nanos = profile->duration_nanos;

	build_id_format(&binary_info(chosen->binary)->build_id, id);
	const struct profile_mapping mapping = { .limit = UINT64_MAX,
						 .file = profile_add_string(result, chosen->path),
						 .build_id = profile_add_string(result, id) };
	reckoner->mapping =
		profile_add_mapping(result, &mapping, &(struct profile_mapping_facts){ 0 });
	reckoner->transfer.from = profile;
	transfer_aim(&reckoner->transfer, result);
	return !result->failed;
}

static void warn_of_flaws(const struct reckoner *reckoner, const char *path,
			  struct warnings *warnings)
{
	const uint64_t without_lines = reckoner->samples - reckoner->samples_with_lines;
	const unsigned percent =
		(unsigned)(100.0 * (double)without_lines / (double)reckoner->samples);

	if (percent > TOLERATED_PERCENT_WITHOUT_LINES)
		warnings_add(warnings, &code_without_lines, "%u%% of what ran in %s", percent,
			     path);
	if (!reckoner->has_discriminators)
		warnings_add(warnings, &no_discriminators, "%s has none of LLVM's discriminators",
			     path);
}

// Time is a fair stand-in for executions, and counts of instructions or branches are better.
static void warn_of_event(const struct event_totals *event, struct warnings *warnings)
{
	if (!event->is_cpu_measure && !strcasestr(event->name, "inst") &&
	    !strstr(event->name, "branches"))
		warnings_add(warnings, &unfit_event, "they are of %s", event->name);
}

struct error *executions_derive(const struct naming_context *context, const struct source_set *set,
				const struct event_totals_list *events,
				const struct profile *profile, struct profile **ret)
{
	SCOPED(reckoner_release) struct reckoner reckoner = { 0 };
	const struct observations *seen = &reckoner.seen;
	struct chosen_binary chosen;
	struct binary_section probes;
	struct elf_addr marker;

	TRY(chosen_binary_for_compiler(context, set, &chosen));
	if (binary_section(chosen.binary, ".pseudo_probe_desc", &probes))
		return error_new("%s has pseudo probes, which are not supported: build it without "
				 "-fpseudo-probe-for-profiling",
				 chosen.path);
	// LLVM marks with this the flow-sensitive ones, which are taken as they are.
	reckoner.has_packed_discriminators =
		!binary_symbol_address(chosen.binary, "__llvm_fs_discriminator__", &marker);
	if (events->count && !observations_gather(context, set, &chosen, profile, &reckoner.seen))
		return error_no_memory();
	if (!seen->count)
		return error_new("no sample was taken in the code of %s: name another binary with "
				 "--binary, or record for longer",
				 chosen.path);
	if (!list_code(&reckoner, context, chosen.binary) ||
	    !begin_result(&reckoner, profile, &chosen))
		return error_no_memory();

	count_all(&reckoner);
	TRY(profile_check(reckoner.result));
	if (!reckoner.samples_with_lines)
		return error_new("%s has no line tables for profiling where it ran: build it "
				 "with " BUILD_FLAGS
				 ", pass --debug-dir if it was stripped, or name "
				 "another binary with --binary",
				 chosen.path);
	warn_of_flaws(&reckoner, chosen.path, context->symbols.warnings);
	if (seen->items->kind == OBSERVED_SAMPLE)
		warn_of_event(events->items, context->symbols.warnings);
	profile_freeze(reckoner.result);
	*ret = TAKE(reckoner.result);
	return NULL;
}

void executions_judge(const struct profile *executions, struct warnings *warnings)
{
	const uint32_t column = profile_find_column(executions, EXECUTIONS_SAMPLES);
	int64_t samples = 0;

	for (size_t i = 0; i < executions->samples.count; i++)
		samples = saturating_add_signed(samples,
						profile_sample(executions, i).values[column]);
	if (samples < FEW_SAMPLES)
		warnings_add(warnings, &few_samples,
			     "the profile of %s rests on %" PRId64 " sample%s, and needs %d",
			     profile_string(executions, profile_mapping(executions, 1)->file),
			     samples, text_plural((uint64_t)samples), FEW_SAMPLES);
	for (uint32_t id = 1; executions->mappings.count > 1 && id <= executions->mappings.count;
	     id++) {
		const struct profile_mapping *mapping = profile_mapping(executions, id);
		warnings_add(warnings, &mixed_builds, "%s (%s)",
			     profile_string(executions, mapping->file),
			     mapping->build_id ? profile_string(executions, mapping->build_id)
					       : "no build ID");
	}
}
