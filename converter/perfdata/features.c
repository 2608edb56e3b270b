#include "perfdata/features.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "perfdata/simpleperf.h"

enum {
	EVENT_UPDATE_NAME = 2
};

static const struct warning_kind damaged_feature = {
	.name = "damaged_feature",
	.cause = "damaged feature sections were ignored",
};

// NULL if it is empty or cut short.
static const char *copy_text(struct recording *recording, struct span bytes)
{
	struct span text = span_until_nul(bytes);

	return text.size ? arena_copy(&recording->arena, text.data, text.size) : NULL;
}

static const char *read_string(struct recording *recording, struct cursor *in)
{
	return copy_text(recording, cursor_span(in, cursor_u32(in)));
}

// Nothing else in a file says that it is one of those of --switch-output or --switch-output-event.
// But perf 7.2 records no arguments, and then the guess from the file's name stands.
static void read_command_line(struct recording *recording, struct cursor *in)
{
	uint32_t count = cursor_u32(in);

	if (count > 1)
		recording->is_one_of_several = false;
	for (; count && !in->overrun; count--) {
		const struct span word = span_until_nul(cursor_span(in, cursor_u32(in)));
		if (word.size == 2 && !memcmp(word.data, "--", 2))
			return;
		if (span_starts_with(word, "--switch-o"))
			recording->is_one_of_several = true;
	}
}

// The kernel is listed under perf's name for it, or under the path of a vmlinux. Modules have the
// same mode.
static bool is_kernel_image(const char *path)
{
	return text_starts_with(path, KERNEL_IMAGE_PREFIX) ||
	       (path[0] != '[' && !strstr(text_basename(path), ".ko"));
}

//     | s32 pid | 20 bytes of ID | u8 size | 3 unused | path |
//
// The size counts only with MISC_BUILD_ID_SIZE. Without it, a shorter ID is padded with zeros
// (Linux's tools/perf/util/build-id.c).
const char *build_id_entry_apply(struct recording *recording, uint16_t misc, struct cursor *in)
{
	const bool is_hosts = cursor_u32(in) == UINT32_MAX;
	struct span bytes = cursor_span(in, BUILD_ID_RECORDED_SIZE);
	uint8_t size = cursor_u8(in);
	cursor_skip(in, 3);
	struct span path = span_until_nul(cursor_span(in, in->left));
	enum cpu_mode mode = misc & MISC_MODE_MASK;

	// perf inject -b gives this mode to what it first meets among a kernel sample's callers
	// (mark_dso_hit() in tools/perf/builtin-inject.c).
	if (mode == MODE_GUEST_USER && is_hosts)
		mode = MODE_USER;
	if (in->overrun || mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER)
		return NULL;
	if (misc & MISC_BUILD_ID_SIZE)
		bytes.size = MIN(bytes.size, size);

	const struct build_id id = build_id_from(bytes);
	const char *news = recording_add_build_id(recording, path, &id);
	if (news && (mode == MODE_KERNEL ? is_kernel_image(news)
					 : text_starts_with(news, KERNEL_IMAGE_PREFIX)))
		recording->kernel_id = id;
	return news;
}

static void read_build_ids(struct recording *recording, struct cursor *in)
{
	while (in->left) {
		cursor_skip(in, sizeof(uint32_t)); // type
		uint16_t misc = cursor_u16(in), size = cursor_u16(in);
		struct cursor entry = cursor_split(in, (uint64_t)size - RECORD_HEADER_SIZE);

		build_id_entry_apply(recording, misc, &entry);
		if (entry.overrun)
			cursor_fail(in);
	}
}

//     | u32 count | u32 attr size | count x | attr | u32 id count | name | ids |
//
// An event is known by its first id, or by its position if it has none.
static void read_event_names(struct recording *recording, struct cursor *in)
{
	uint32_t count = cursor_u32(in), attr_size = cursor_u32(in);

	for (uint32_t i = 0; i < count && !in->overrun; i++) {
		cursor_skip(in, attr_size);
		uint32_t id_count = cursor_u32(in);
		const char *name = read_string(recording, in);
		struct span ids = cursor_array(in, id_count, sizeof(uint64_t));
		struct event *event = NULL;

		if (ids.size)
			event = recording_event_by_id(recording,
						      load_u64(ids.data, in->big_endian));
		if (!event && i < recording->events.count)
			event = recording->events.items[i];
		if (event && name && !in->overrun)
			event->name = name;
	}
}

static void read_pmu_names(struct recording *recording, struct cursor *in)
{
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		uint32_t type = cursor_u32(in);
		const char *name = read_string(recording, in);
		const char **known = INTERNER_ADD(&recording->pmu_names, type, NULL);
		if (known)
			*known = name;
	}
}

//     | u32 count | count x | name | value |
static void read_capabilities(struct recording *recording, struct cursor *in)
{
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		const char *name = read_string(recording, in);
		const char *value = read_string(recording, in);

		if (name && value && !strcmp(name, "branches"))
			recording->branch_depth =
				MAX(recording->branch_depth, (uint32_t)strtoul(value, NULL, 10));
	}
}

// A hybrid CPU has a PMU for each kind of core.
static void read_pmu_capabilities(struct recording *recording, struct cursor *in)
{
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		read_capabilities(recording, in);
		cursor_skip(in, cursor_u32(in)); // name
	}
}

// If one member of a group asks for branch counters, the branch stacks of all have them.
static void read_groups(struct recording *recording, struct cursor *in)
{
	struct event **events = recording->events.items;

	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--) {
		cursor_skip(in, cursor_u32(in)); // name
		uint64_t first = cursor_u32(in), end = first + cursor_u32(in);
		bool has_counters = false;

		end = MIN(end, recording->events.count);
		for (uint64_t i = first; i < end; i++)
			has_counters |= events[i]->attr.has_branch_counters;
		for (uint64_t i = first; i < end; i++)
			events[i]->attr.has_branch_counters = has_counters;
	}
}

static void read_time_pair(struct cursor *in, uint64_t *first, uint64_t *second)
{
	uint64_t a = cursor_u64(in), b = cursor_u64(in);

	*first = in->overrun ? 0 : a;
	*second = in->overrun ? 0 : b;
}

void feature_warn_damaged(uint64_t feature, struct warnings *warnings)
{
	static const char *const names[] = {
		[FEATURE_TRACING_DATA] = "tracepoint formats",
		[FEATURE_BUILD_ID] = "build IDs",
		[FEATURE_HOSTNAME] = "host name",
		[FEATURE_OSRELEASE] = "kernel release",
		[FEATURE_ARCH] = "architecture",
		[FEATURE_CMDLINE] = "command line",
		[FEATURE_EVENT_DESC] = "event names",
		[FEATURE_PMU_MAPPINGS] = "PMU names",
		[FEATURE_GROUP_DESC] = "event groups",
		[FEATURE_SAMPLE_TIME] = "sample times",
		[FEATURE_CLOCK_DATA] = "clock data",
		[FEATURE_SIMPLEPERF_FILE] = "stored symbols",
		[FEATURE_SIMPLEPERF_META_INFO] = "meta info",
		[FEATURE_SIMPLEPERF_FILE2] = "stored symbols",
	};

	if (feature < COUNT_OF(names) && names[feature])
		warnings_add(warnings, &damaged_feature, "%s", names[feature]);
	else
		warnings_add(warnings, &damaged_feature, "feature %" PRIu64, feature);
}

void feature_apply(struct recording *recording, uint64_t feature, struct span bytes,
		   struct warnings *warnings)
{
	struct cursor in = cursor_over(bytes, recording->big_endian);

	switch (feature) {
	case FEATURE_TRACING_DATA:
		recording->tracing_data = recording_keep(recording, bytes);
		break;
	case FEATURE_BUILD_ID:
		read_build_ids(recording, &in);
		break;
	case FEATURE_HOSTNAME:
		recording->host_name = read_string(recording, &in);
		break;
	case FEATURE_OSRELEASE:
		recording->kernel_release = read_string(recording, &in);
		break;
	case FEATURE_ARCH:
		recording->machine = read_string(recording, &in);
		break;
	case FEATURE_CMDLINE:
		read_command_line(recording, &in);
		break;
	case FEATURE_EVENT_DESC:
		if (!recording->events.count)
			recording->early_event_names = recording_keep(recording, bytes);
		read_event_names(recording, &in);
		break;
	case FEATURE_PMU_MAPPINGS:
		read_pmu_names(recording, &in);
		break;
	case FEATURE_CPU_PMU_CAPS:
		read_capabilities(recording, &in);
		break;
	case FEATURE_PMU_CAPS:
		read_pmu_capabilities(recording, &in);
		break;
	case FEATURE_GROUP_DESC:
		read_groups(recording, &in);
		break;
	case FEATURE_STAT:
		recording->is_statistics = true;
		break;
	case FEATURE_SAMPLE_TIME:
		read_time_pair(&in, &recording->first_sample_time, &recording->last_sample_time);
		break;
	case FEATURE_DIR_FORMAT:
		recording->is_directory = true;
		break;
	case FEATURE_CLOCK_DATA:
		cursor_skip(&in, 2 * sizeof(uint32_t)); // version, clock id
		read_time_pair(&in, &recording->wall_clock_time, &recording->wall_clock_reference);
		break;
	case FEATURE_E_MACHINE:
		recording->elf_machine = cursor_u32(&in);
		break;
	default:
		simpleperf_apply_feature(recording, feature, &in);
		break;
	}
	if (in.overrun)
		feature_warn_damaged(feature, warnings);
}

static void read_event_update(struct recording *recording, struct cursor *in)
{
	uint64_t kind = cursor_u64(in);
	struct event *event = recording_event_by_id(recording, cursor_u64(in));
	struct span name = cursor_span(in, in->left);

	if (kind == EVENT_UPDATE_NAME && event && name.size && name.data[0])
		event->name = copy_text(recording, name);
}

// Older versions of perf write only the first three words.
static void read_time_conversion(struct time_conversion *conversion, struct cursor *in)
{
	conversion->shift = cursor_u64(in);
	conversion->multiplier = cursor_u64(in);
	conversion->zero = cursor_u64(in);
	if (!in->left)
		return;
	conversion->cycles = cursor_u64(in);
	conversion->mask = cursor_u64(in);
	cursor_skip(in, 1);
	conversion->is_short = cursor_u8(in);
}

// A recording of whole CPUs lists the one thread -1.
static bool lists_chosen_tasks(struct cursor *in)
{
	uint64_t count = cursor_u64(in);

	return count && (uint32_t)cursor_u64(in) != UINT32_MAX;
}

void metadata_settle(struct recording *recording)
{
	struct cursor in = cursor_over(recording->early_event_names, recording->big_endian);

	read_event_names(recording, &in);
	if (recording->events.count)
		recording->early_event_names.size = 0;
}

bool metadata_is_record(uint32_t type)
{
	switch (type) {
	case RECORD_ATTR:
	case RECORD_TRACING_DATA:
	case RECORD_THREAD_MAP:
	case RECORD_STAT_CONFIG:
	case RECORD_STAT:
	case RECORD_EVENT_UPDATE:
	case RECORD_TIME_CONV:
	case RECORD_FEATURE:
	case RECORD_SIMPLEPERF_KALLSYMS:
	case RECORD_SIMPLEPERF_SPLIT:
	case RECORD_SIMPLEPERF_SPLIT_END:
	case RECORD_SIMPLEPERF_EVENT_ID:
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return true;
	default:
		return false;
	}
}

struct error *metadata_apply(struct recording *recording, const struct record *record,
			     struct warnings *warnings, struct record_count *damaged)
{
	struct cursor in = cursor_over(record->body, recording->big_endian);

	switch (record->type) {
	case RECORD_ATTR: {
		struct span attr = cursor_span(&in, attr_stated_size(record->body, in.big_endian));
		if (attr.size >= ATTR_FIRST_SIZE)
			return recording_add_event(recording, attr, cursor_span(&in, in.left));
		cursor_fail(&in);
		break;
	}
	case RECORD_TRACING_DATA:
		recording->tracing_data = recording_keep(recording, record->payload);
		break;
	case RECORD_THREAD_MAP:
		recording->is_per_task = lists_chosen_tasks(&in);
		break;
	case RECORD_STAT_CONFIG:
	case RECORD_STAT:
		recording->is_statistics = true;
		break;
	case RECORD_EVENT_UPDATE:
		read_event_update(recording, &in);
		break;
	case RECORD_TIME_CONV:
		read_time_conversion(&recording->time_conversion, &in);
		break;
	case RECORD_FEATURE: {
		uint64_t feature = cursor_u64(&in);
		if (in.left) // the end marker is empty, and its number may be a feature's
			feature_apply(recording, feature, cursor_span(&in, in.left), warnings);
		break;
	}
	default:
		simpleperf_apply_record(recording, record->type, &in);
		break;
	}
	if (in.overrun)
		record_count_add(damaged, record);
	return NULL;
}
