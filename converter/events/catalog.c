#include "events/catalog.h"

#include "events/listing.h"

static const struct warning_kind unknown_sample_fields = {
	.name = "unknown_sample_fields",
	.cause = "events whose samples have unsupported fields, which this version does not know",
	.remedy = "try a newer perf2pprof",
};

struct builder {
	const struct recording *recording;
	const struct selection *selection;
	struct arena *arena;
	const struct tracepoint_format **formats;
	struct catalog *catalog;
};

// Cycles that were asked for through a named PMU have that PMU's type and its own config, so only
// the name tells. "offcpu-time" is from Linux's tools/perf/util/off_cpu.h.
static enum event_measure measure_of(const struct event_info *info)
{
	const struct attr *attr = info->attr;
	const char *base = info->parts.base;
	uint32_t config = (uint32_t)attr->config; // the upper half names a kind of core

	if (attr_is_software(attr, SOFTWARE_CPU_CLOCK) ||
	    attr_is_software(attr, SOFTWARE_TASK_CLOCK))
		return MEASURE_CLOCK;
	if (attr_is_software(attr, SOFTWARE_BPF_OUTPUT) && !strcmp(base, "offcpu-time"))
		return MEASURE_BLOCKED_TIME;
	if (attr->type == EVENT_HARDWARE)
		return config == HARDWARE_CYCLES || config == HARDWARE_REF_CYCLES ? MEASURE_CYCLES
										  : MEASURE_OTHER;
	return !strcmp(base, "cycles") || !strcmp(base, "cpu-cycles") || !strcmp(base, "cpu_cycles")
		       ? MEASURE_CYCLES
		       : MEASURE_OTHER;
}

static const struct field **find_fields(struct arena *arena, const struct tracepoint_format *format,
					const struct string_list *names)
{
	const struct field **fields = arena_new(arena, names->count, sizeof(const struct field *));

	for (size_t i = 0; fields && i < names->count; i++)
		fields[i] = tracepoint_field(format, names->items[i]);
	return fields;
}

static bool name_event(const struct builder *builder, const struct event *event,
		       struct event_info *info)
{
	const struct tracepoint_format *format = builder->formats[event->index];
	const struct attr *attr = &event->attr;

	info->name = event->name ? event->name
		     : format	 ? format->name
				 : event_name_from_attr(attr, builder->arena);

	// simpleperf says cpu-cycles for perf's cycles, but the two must be one column.
	const char *perf_name =
		builder->recording->simpleperf.is_recorder && attr->type == EVENT_HARDWARE
			? event_name_from_attr(attr, builder->arena)
			: info->name;
	if (!info->name || !perf_name ||
	    !event_name_split(perf_name, attr->type == EVENT_TRACEPOINT, builder->arena,
			      &info->parts))
		return false;

	// On a hybrid CPU, the upper half of a hardware or cache event's config is a PMU's type.
	uint32_t core_type = (uint32_t)(attr->config >> 32);
	if (*info->parts.pmu || !core_type ||
	    (attr->type != EVENT_HARDWARE && attr->type != EVENT_CACHE))
		return true;
	info->parts.pmu = recording_pmu_name(builder->recording, core_type)
				  ?: arena_format(builder->arena, "pmu%u", core_type);
	return info->parts.pmu;
}

static bool describe(const struct builder *builder, const struct event *event,
		     struct event_info *info)
{
	const struct tracepoint_format *format = builder->formats[event->index];

	info->attr = &event->attr;
	if (!name_event(builder, event, info))
		return false;

	bool is_sched_switch =
		info->attr->type == EVENT_TRACEPOINT &&
		!strcmp(format ? format->name : info->parts.base, "sched:sched_switch");
	info->measure = measure_of(info);
	info->is_dummy = attr_is_software(info->attr, SOFTWARE_DUMMY);
	info->is_selected = !info->is_dummy && !builder->selection->events.count;
	info->marks_switch =
		is_sched_switch || attr_is_software(info->attr, SOFTWARE_CONTEXT_SWITCHES);
	info->next_pid = is_sched_switch ? tracepoint_field(format, "next_pid") : NULL;
	info->label_fields = find_fields(builder->arena, format, &builder->selection->fields);
	info->sum_fields = find_fields(builder->arena, format, &builder->selection->sums);
	return info->label_fields && info->sum_fields;
}

// An event can be named as recorded, without PMU and modifiers, as its column is, or as a
// tracepoint without its system.
static bool answers_to(const struct event_info *info, const char *word, struct arena *arena)
{
	const char *identifier = identifier_from(info->parts.base, arena);
	const char *colon = strchr(info->parts.base, ':');

	return !strcmp(word, info->name) || !strcmp(word, info->parts.base) ||
	       (identifier && !strcmp(word, identifier)) ||
	       (info->attr->type == EVENT_TRACEPOINT && colon && !strcmp(word, colon + 1));
}

// The name as recorded wins, so that cycles can be told from cycles:u.
static struct error *select_event(const struct builder *builder, const char *word)
{
	SCOPED(interner_release) struct interner names = { 0 };
	struct catalog *catalog = builder->catalog;
	bool is_found = false;

	for (size_t i = 0; i < catalog->event_count; i++) {
		if (!catalog->events[i].is_dummy)
			interner_string(&names, catalog->events[i].name);
	}

	bool is_exact = interner_find(&names, word, strlen(word));
	for (size_t i = 0; i < catalog->event_count; i++) {
		struct event_info *info = &catalog->events[i];
		if (!info->is_dummy &&
		    (is_exact ? !strcmp(word, info->name) : answers_to(info, word, builder->arena)))
			info->is_selected = is_found = true;
	}
	if (is_found)
		return NULL;

	const char *listing = listing_of(&names, builder->arena);
	return listing ? error_new("it has no event '%s'; for --event it holds %s", word, listing)
		       : error_no_memory();
}

// A file that is cut short has no formats at all, since they come last.
static bool lacks_a_format(const struct builder *builder)
{
	for (size_t i = 0; i < builder->catalog->event_count; i++) {
		const struct event_info *info = &builder->catalog->events[i];
		if (info->is_selected && info->attr->type == EVENT_TRACEPOINT &&
		    (!builder->formats[i] || builder->formats[i]->lacks_fields))
			return true;
	}
	return false;
}

static struct error *check_fields(const struct builder *builder, const char *flag,
				  const struct string_list *wanted, bool needs_number)
{
	SCOPED(interner_release) struct interner names = { 0 };

	for (size_t i = 0; wanted->count && i < builder->catalog->event_count; i++) {
		const struct tracepoint_format *format = builder->formats[i];
		const struct event_info *info = &builder->catalog->events[i];
		for (size_t j = 0; format && j < format->field_count; j++) {
			if (info->is_selected &&
			    (!needs_number || field_is_number(&format->fields[j])) &&
			    !interner_string(&names, format->fields[j].name))
				return error_no_memory();
		}
	}
	for (size_t i = 0; i < wanted->count; i++) {
		const char *name = wanted->items[i], *kind = needs_number ? "numeric " : "";
		if (interner_find(&names, name, strlen(name)))
			continue;
		if (lacks_a_format(builder))
			return error_new("its tracepoint formats are missing, damaged or "
					 "unsupported, so there is no field '%s': leave out %s",
					 name, flag);

		const char *listing = listing_of(&names, builder->arena);
		return listing ? error_usage(
					 "%s: no event has a %sfield '%s'; the %sfields are: %s",
					 flag, kind, name, kind, listing)
			       : error_no_memory();
	}
	return NULL;
}

static bool has_stacks(const struct event_info *info)
{
	return info->attr->sample_type & (SAMPLE_CALLCHAIN | SAMPLE_STACK_USER);
}

// Of two samples at one switch the later gets the time, and context-switches is counted after
// sched_switch fires. So it stands back, unless it has more to show.
static void choose_switch_samples(struct catalog *catalog)
{
	bool has_tracepoint = false, tracepoint_has_stacks = false;

	for (size_t i = 0; i < catalog->event_count; i++) {
		const struct event_info *info = &catalog->events[i];
		if (info->marks_switch && info->is_selected &&
		    info->attr->type == EVENT_TRACEPOINT) {
			has_tracepoint = true;
			tracepoint_has_stacks |= has_stacks(info);
		}
	}
	for (size_t i = 0; has_tracepoint && i < catalog->event_count; i++) {
		struct event_info *info = &catalog->events[i];
		if (info->attr->type != EVENT_TRACEPOINT)
			info->marks_switch &=
				info->is_selected && has_stacks(info) && !tracepoint_has_stacks;
	}
}

// Off-CPU time needs both ends of a wait. Switch records give both. sched_switch fires in the task
// that leaves, so it shows a return only if whatever ran before was recorded too.
static void find_switches(const struct builder *builder)
{
	struct catalog *catalog = builder->catalog;
	bool has_records = builder->recording->has_switch_records, has_tracepoint = false;
	bool is_wanted = !builder->selection->events.count;

	for (size_t i = 0; i < catalog->event_count; i++) {
		const struct event_info *info = &catalog->events[i];
		has_records |= info->attr->context_switch;
		has_tracepoint |= info->next_pid != NULL;
		is_wanted |= info->marks_switch && info->is_selected;
	}
	if (!is_wanted || catalog->has_blocked_time) // the same time must not count twice
		return;
	if (has_records)
		catalog->switches = SWITCHES_FROM_RECORDS;
	else if (has_tracepoint && !builder->recording->is_per_task)
		catalog->switches = SWITCHES_FROM_TRACEPOINT;
	else if (has_tracepoint)
		catalog->lacks_switch_ins = true;
}

static void note_contents(struct catalog *catalog, struct warnings *warnings)
{
	for (size_t i = 0; i < catalog->event_count; i++) {
		const struct event_info *info = &catalog->events[i];
		uint64_t type = info->attr->sample_type;
		if (!info->is_selected)
			continue;

		catalog->has_blocked_time |= info->measure == MEASURE_BLOCKED_TIME;
		catalog->has_dumps |= (type & SAMPLE_STACK_USER) != 0;
		catalog->has_weights |= (type & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT)) != 0;
		if (type & ~(uint64_t)SAMPLE_KNOWN_FIELDS)
			warnings_add(warnings, &unknown_sample_fields, "%s", info->name);
	}
}

struct error *catalog_build(const struct recording *recording, const struct selection *selection,
			    struct arena *arena, struct warnings *warnings, struct catalog *ret)
{
	const size_t count = recording->events.count;
	struct catalog catalog = { arena_new(arena, count, sizeof(struct event_info)),
				   .event_count = count };
	struct builder builder = { recording, selection, arena,
				   arena_new(arena, count, sizeof(struct tracepoint_format *)),
				   &catalog };
	if (!catalog.events || !builder.formats)
		return error_no_memory();

	tracepoint_formats_read(recording, arena, warnings, builder.formats);
	for (size_t i = 0; i < count; i++) {
		if (!describe(&builder, recording->events.items[i], &catalog.events[i]))
			return error_no_memory();
	}
	for (size_t i = 0; i < selection->events.count; i++)
		TRY(select_event(&builder, selection->events.items[i]));
	TRY(check_fields(&builder, "--fields", &selection->fields, false));
	TRY(check_fields(&builder, "--sum", &selection->sums, true));
	note_contents(&catalog, warnings);
	choose_switch_samples(&catalog);
	find_switches(&builder);
	*ret = catalog;
	return NULL;
}
