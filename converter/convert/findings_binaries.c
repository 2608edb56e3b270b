#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "convert/doubt.h"
#include "convert/findings.h"
#include "convert/locations.h"

static const struct warning_kind missing_binary = {
	.name = "missing_binary",
	.cause = "binaries not found, so without names or unwinding",
	.remedy = "use --symfs or --buildid-dir; -v lists the paths tried",
};
static const struct warning_kind mismatched_binary = {
	.name = "build_id_mismatch",
	.cause = "binaries not used, as their build ID is not the recorded one",
	.remedy = "record again, or supply the recorded build with --symfs or --buildid-dir",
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
static const struct warning_kind unverified_binary = {
	.name = "unverified_binary",
	.cause = "binaries used unverified, as no build ID was recorded",
	.remedy = "record with --buildid-mmap",
	.is_advice = true,
};
static const struct warning_kind replaced_binary = {
	.name = "replaced_binary",
	.cause = "binaries that may be misnamed, as their path led to several files during the "
		 "recording",
	.remedy = "record with --buildid-mmap",
	.is_advice = true,
};
static const struct warning_kind changed_binary = {
	.name = "changed_binary",
	.cause = "binaries that may be misnamed, as the file has changed since it was mapped",
	.remedy = "record with --buildid-mmap, and keep a copy of the build for --debug-dir",
};
static const struct warning_kind no_symbols = {
	.name = "no_symbols",
	.cause = "binaries with no names for most of their sampled code",
	.remedy = "install their debug files, or use --debug-dir or --debuginfod; -v lists the "
		  "paths tried",
	.is_advice = true,
};
static const struct warning_kind missing_jit_map = {
	.name = "missing_jit_map",
	.cause = "JIT code without names, as there is no /tmp/perf-PID.map or jitdump",
	.remedy = "have the runtime write one",
};

static const struct {
	const char *name;
	const struct warning_kind *warning;
} statuses[] = {
	[BINARY_VERIFIED] = { "verified", NULL },
	[BINARY_UNVERIFIED] = { "unverified", NULL },
	[BINARY_MISSING] = { "missing", &missing_binary },
	[BINARY_MISMATCH] = { "mismatch", &mismatched_binary },
	[BINARY_DAMAGED] = { "damaged", &unreadable_binary },
	[BINARY_AMBIGUOUS] = { "ambiguous", &ambiguous_binary },
};

static const struct warning_kind *const doubts[] = {
	[DOUBT_UNVERIFIED] = &unverified_binary,
	[DOUBT_SEVERAL_FILES] = &replaced_binary,
	[DOUBT_CHANGED] = &changed_binary,
};

// Sources with one path and build ID are reported as one.
struct entry {
	struct binary_report report;
	const struct mapped_object *object;
	size_t addresses, named_addresses;
	enum doubt doubt; // the gravest
};

static const char *attempt_at(const struct conversion *conversion,
			      const struct mapped_object *object, size_t index)
{
	const struct binary_match *match = object->match;

	if (object->kind == OBJECT_KERNEL)
		return kernel_symbols_attempt(conversion->kernel, index);
	return match ? binary_match_attempt(match, index) : NULL;
}

static void copy_attempts(const struct conversion *conversion, struct entry *entry,
			  struct arena *arena)
{
	size_t count = 0;

	while (attempt_at(conversion, entry->object, count))
		count++;

	const char **attempts = arena_new(arena, count, sizeof(*attempts));
	for (size_t i = 0; attempts && i < count; i++) {
		attempts[i] = arena_strdup(arena, attempt_at(conversion, entry->object, i));
		if (!attempts[i])
			return;
	}
	entry->report.attempts = attempts;
	entry->report.attempt_count = attempts ? count : 0;
}

static void merge_source(const struct conversion *conversion, int64_t duration,
			 struct interner *entries, const struct symbol_source *source,
			 struct arena *arena)
{
	const struct mapped_object *object = source->example->object;
	const struct binary_match *match = object->match;
	const struct build_id id = shown_build_id(object);
	char id_text[BUILD_ID_TEXT_SIZE];
	AUTO(free)
	char *path = object->kind == OBJECT_JIT
			     ? memory_format("[jit %" PRIu32 "]", source->example->pid)
			     : memory_strdup(object->request.path);
	const char *status = match ? statuses[match->status].name : "none";
	AUTO(free)
	char *key = path ? memory_format("%s %s %s", build_id_format(&id, id_text), status, path)
			 : NULL;
	bool added = false;
	struct entry *entry =
		key ? interned_value(interner_add(entries, key, strlen(key), &added)) : NULL;

	if (added) {
		entry->object = object;
		entry->report = (struct binary_report){ arena_strdup(arena, path),
							arena_strdup(arena, id_text), status,
							.symbol_source = source->origin };
	}
	if (!entry)
		return;
	if (object->index < entry->object->index) // the order of sources depends on the threads
		entry->object = object;
	if (!strcmp(entry->report.symbol_source, "none") ||
	    (strcmp(source->origin, "none") != 0 &&
	     strcmp(source->origin, entry->report.symbol_source) < 0))
		entry->report.symbol_source = source->origin;
	entry->report.leaf_samples += source->leaf_samples;
	entry->report.stack_samples += source->stack_samples;
	enum doubt doubt = doubt_about(conversion, object, duration);
	entry->doubt = MAX(entry->doubt, doubt);
	entry->addresses += source->query_count;
	for (size_t i = 0; i < source->query_count; i++)
		entry->named_addresses += source->queries[i].frame_count > 0;
}

static void warn(struct warnings *warnings, const struct warning_kind *kind,
		 const struct binary_report *binary)
{
	AUTO(free)
	char *text = memory_format("%s (in %" PRIu64 " stack%s)", binary->path,
				   binary->stack_samples, text_plural(binary->stack_samples));

	warnings_add_weighted(warnings, kind, binary->stack_samples, text);
}

static void warn_of_entry(struct conversion *conversion, const struct entry *entry)
{
	struct warnings *warnings = &conversion->warnings;
	const struct binary_match *match = entry->object->match;

	if (match && statuses[match->status].warning)
		warn(warnings, statuses[match->status].warning, &entry->report);
	if (entry->doubt)
		warn(warnings, doubts[entry->doubt], &entry->report);
	// The vDSO is always stripped, and nobody can be asked to do anything about that.
	if (match && match->binary && 2 * entry->named_addresses < entry->addresses &&
	    entry->report.path[0] != '[')
		warn(warnings, &no_symbols, &entry->report);
	if (entry->object->kind == OBJECT_JIT && !strcmp(entry->report.symbol_source, "none"))
		warn(warnings, &missing_jit_map, &entry->report);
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

void findings_of_binaries(const struct census *census, int64_t duration,
			  struct conversion_report *report)
{
	SCOPED(interner_release) struct interner entries = { .value_size = sizeof(struct entry) };

	for (size_t i = 0; i < census->sources.count; i++) {
		const struct symbol_source *source = census_source(census, i);
		if (source->example && (source->frames.count || source->stack_samples))
			merge_source(census->conversion, duration, &entries, source,
				     &report->arena);
	}
	report->binaries = arena_new(&report->arena, entries.count, sizeof(*report->binaries));
	for (size_t i = 0; report->binaries && i < entries.count; i++) {
		struct entry *entry = interned_value(entries.items[i]);
		if (!entry->report.path || !entry->report.build_id)
			continue;
		copy_attempts(census->conversion, entry, &report->arena);
		warn_of_entry(census->conversion, entry);
		report->binaries[report->binary_count++] = entry->report;
	}
	array_sort(report->binaries, report->binary_count, sizeof(*report->binaries),
		   compare_binaries);
}
