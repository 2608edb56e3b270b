#include "conversion.h"

#include "convert/convert.h"
#include "formats/format.h"
#include "profile/fold_aslr.h"
#include "profile/split.h"

enum {
	CHOICE_OF_SELECTION = 7,
	CHOICE_SHORT_STACKS = 1 << 3,
	CHOICE_FOLDED = 1 << 4,
	CHOICE_FOLD_ASLR = 1 << 5,
	CHOICE_SPLIT = 1 << 6,
	CHOICE_WINDOWS = 1 << 7,
	WINDOW_LENGTH = 5000, // the seeds' records are a microsecond apart
	STORE_BUDGET = 256 << 20,
};

static const struct selection_flags selections[CHOICE_OF_SELECTION + 1] = {
	{ 0 },
	{ .labels = "process,thread,pid,tid,cpu,cgroup,data_symbol,mem_level,pmu,guest" },
	{ .fields = "fd,mode,path", .sums = "count" },
	{ .time = "10%-60%" },
	{ .time = "1.000002,1.00002", .cpus = "0-1" },
	{ .pids = "1000", .comms = "app" },
	{ .events = "cpu-clock" },
	{ .labels = "none" },
};

// The fixtures' programs are found by build ID, and nothing of this machine is.
static struct binary_store *fixture_store(void)
{
	static const struct search_options search = { .symfs = SEED_FOLDER "/root",
						      .buildid_dir = SEED_FOLDER "/cache" };
	static struct binary_store *store;

	if (!store)
		require_success(binary_store_new(&search, fuzz_plugins(), STORE_BUDGET, &store));
	return store;
}

static struct error *write_part(void *output, const char *process, int64_t pid,
				const struct profile *part)
{
	(void)pid;
	text_check(process);
	return pprof_format.write(part, fuzz_pool(), ((struct scratch_file *)output)->fd);
}

static struct error *write_profile(struct profile **profile, uint8_t choices)
{
	static struct scratch_file output;

	scratch_file_fill(&output, (struct span){ 0 });
	if (choices & CHOICE_FOLD_ASLR)
		TRY(profile_fold_aslr(profile));
	if (choices & CHOICE_SPLIT)
		return profile_split(*profile, &(struct split_request){ .take = write_part,
									.context = &output });

	const struct output_format *format =
		choices & CHOICE_FOLDED ? &folded_format : &pprof_format;
	return format->write(*profile, fuzz_pool(), output.fd);
}

static void report_check(const struct conversion_report *report)
{
	for (size_t i = 0; i < report->warning_count; i++)
		text_check(report->warnings[i].message);
	for (size_t i = 0; i < report->event_count; i++)
		text_check(report->events[i].name);
	for (size_t i = 0; i < report->binary_count; i++) {
		text_check(report->binaries[i].path);
		for (size_t at = 0; at < report->binaries[i].attempt_count; at++)
			text_check(report->binaries[i].attempts[at]);
	}
}

struct window_sums {
	uint8_t choices;
	uint64_t samples;
};

static struct error *take_window(void *context, struct profile **profile,
				 const struct conversion_report *report, bool is_live)
{
	struct window_sums *sums = context;

	REQUIRE(!is_live);
	report_check(report);
	sums->samples += report->samples;
	return write_profile(profile, sums->choices);
}

// A filter may go by names, which a record that comes late gives only to later windows.
static void check_windows(struct converter converter, const char *input, uint8_t choices,
			  uint64_t samples)
{
	struct window_sums sums = { .choices = choices };
	struct conversion_report report = { 0 };

	converter.scanning.window_length = WINDOW_LENGTH;
	AUTO(error_free)
	struct error *err = convert_windows(&converter, input, NULL, &report,
					    &(struct window_taker){ take_window, &sums });

	REQUIRE(err || sums.samples == report.samples);
	REQUIRE(err || !samples || converter.scanning.selection->comms.count ||
		sums.samples == samples);
	report_check(&report);
	arena_release(&report.arena);
}

uint64_t fuzz_convert(struct span recording, uint8_t choices)
{
	static struct scratch_file input;
	AUTO(selection_free) struct selection *selection = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	struct conversion_report report = { 0 };

	require_success(selection_parse(&selections[choices & CHOICE_OF_SELECTION], &selection));
	scratch_file_fill(&input, recording);

	const struct converter converter = {
		.scanning = { .pool = fuzz_pool(),
			      .plugins = fuzz_plugins(),
			      .store = fixture_store(),
			      .selection = selection,
			      .kallsyms = SEED_FOLDER "/kallsyms",
			      .max_stack = choices & CHOICE_SHORT_STACKS ? 2 : 0,
			      .needs_process_labels = choices & CHOICE_SPLIT },
		.naming.no_inline = choices & CHOICE_SHORT_STACKS,
	};
	AUTO(error_free)
	struct error *err = convert(&converter, input.path, NULL, &report, &profile);

	REQUIRE(!err == !!profile);
	report_check(&report);
	arena_release(&report.arena);
	if (!err)
		err = write_profile(&profile, choices);
	if (choices & CHOICE_WINDOWS)
		check_windows(converter, input.path, choices, err ? 0 : report.samples);
	return err ? 0 : report.samples;
}
