#include "reporting/statistics.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

enum {
	MAX_BINARIES_OF_ALL_WINDOWS = 10000, // later ones are still in the statistics of their own
	// Windows in which nothing matches the filters add up, and there may be no end to them.
	ENOUGH_REJECTS = 10000,
};

void statistics_add_tallies(struct statistics *statistics, const struct tally_list *tallies)
{
	const struct rejects *known = &statistics->samples.rejects;
	const bool has_enough =
		known->pids.count + known->tids.count + known->names.count > ENOUGH_REJECTS;

	statistics->has_summed |= tallies->count > 0;
	for (size_t i = 0; i < tallies->count; i++) {
		struct sample_summary summary = tallies->items[i]->summary;
		if (has_enough)
			summary.rejects = (struct rejects){ .times = summary.rejects.times,
							    .count = summary.rejects.count };
		sample_summary_add(&statistics->samples, &summary);
	}
}

static void add_stack_counts(struct stack_counts *into, const struct stack_counts *other)
{
	into->samples += other->samples;
	for (size_t end = 0; end < UNWIND_END_COUNT; end++)
		into->ends[end] += other->ends[end];
	for (size_t i = 0; i < RUNTIME_COUNT; i++)
		runtime_counts_add(&into->runtimes[i], &other->runtimes[i]);
	into->time_without_stack =
		saturating_add(into->time_without_stack, other->time_without_stack);
}

// Adds to the entry for the same binary, or else makes one without attempts. NULL when memory ran
// out, or if there is none and `limit` has been reached.
static struct binary_statistics *add_binary(struct statistics *statistics,
					    const struct binary_statistics *added, size_t limit)
{
	const struct binary_report *report = &added->report;
	AUTO(free)
	char *key = memory_format("%s %s %s", report->build_id, report->status, report->path);
	if (!key)
		return NULL;

	struct binary_statistics *entry =
		INTERNER_FIND_BYTES(&statistics->binaries, key, strlen(key));
	if (!entry && statistics->binaries.count >= limit)
		return NULL;
	if (!entry) {
		struct binary_statistics copy = *added;
		copy.report.path = arena_strdup(&statistics->arena, report->path);
		copy.report.build_id = arena_strdup(&statistics->arena, report->build_id);
		copy.report.attempt_count = 0;
		if (copy.report.path && copy.report.build_id)
			entry = INTERNER_ADD_BYTES(&statistics->binaries, key, strlen(key), NULL);
		if (entry)
			*entry = copy;
		return entry;
	}

	// Any source is better than none. Beyond that, the choice need only not depend on order.
	if (!strcmp(entry->report.symbol_source, "none") ||
	    (strcmp(report->symbol_source, "none") != 0 &&
	     strcmp(report->symbol_source, entry->report.symbol_source) < 0))
		entry->report.symbol_source = report->symbol_source;
	entry->report.leaf_samples += report->leaf_samples;
	entry->report.stack_samples += report->stack_samples;
	entry->risk = MAX(entry->risk, added->risk);
	entry->has_jitdump |= added->has_jitdump;
	entry->is_ahead_of_jitdump |= added->is_ahead_of_jitdump;
	entry->samples_without_call += added->samples_without_call;
	entry->addresses += added->addresses;
	entry->named_addresses += added->named_addresses;
	entry->nameless_samples += added->nameless_samples;
	return entry;
}

static void add_source(struct statistics *statistics, const struct symbol_source *source,
		       const struct binary_context *context)
{
	static const char *const status_names[] = {
		[BINARY_VERIFIED] = "verified", [BINARY_UNVERIFIED] = "unverified",
		[BINARY_MISSING] = "missing",	[BINARY_MISMATCH] = "mismatch",
		[BINARY_DAMAGED] = "damaged",	[BINARY_AMBIGUOUS] = "ambiguous",
	};
	const struct mapped_object *object = source->example->object;
	const bool is_jit = mapping_is_jit(source->example);
	const struct binary_match *match = is_jit ? NULL : object->match;
	const struct build_id id = is_jit ? (struct build_id){ 0 } : shown_build_id(object);
	char id_text[BUILD_ID_TEXT_SIZE], jit_name[sizeof("[jit 4294967295]")];

	snprintf(jit_name, sizeof(jit_name), "[jit %" PRIu32 "]", source->example->pid);
	struct binary_statistics added = {
		.report = { is_jit ? jit_name : object->request.path, build_id_format(&id, id_text),
			    match ? status_names[match->status] : "none", source->origin,
			    source->leaf_samples, .stack_samples = source->stack_samples },
		.kind = is_jit ? OBJECT_JIT : object->kind,
		.was_sought = match,
		.was_found = match && match->binary,
		.status = match ? match->status : BINARY_MISSING,
		.risk = mismatch_risk_of(object, context->recording, context->finder,
					 context->duration),
		.has_jitdump = source->has_jitdump,
		.is_ahead_of_jitdump = source->is_ahead_of_jitdump,
		.samples_without_call = source->samples_without_call,
		.arch = match && match->binary ? binary_info(match->binary)->arch : NULL,
		.addresses = source->query_count,
		.nameless_samples = source->nameless_samples,
		.object = object,
	};
	for (size_t i = 0; i < source->query_count; i++)
		added.named_addresses += source->queries[i].frame_count > 0;
	added.named_addresses -= source->unnamed_count;
	added.is_ahead_of_jitdump &= added.named_addresses < added.addresses;

	struct binary_statistics *entry = add_binary(statistics, &added, SIZE_MAX);
	if (entry && object->index < entry->object->index) // the order of sources is the threads'
		entry->object = object;
}

static void copy_attempts(struct binary_report *to, const char *const *attempts, size_t count,
			  struct arena *arena)
{
	const char **copies = arena_new(arena, count, sizeof(*copies));

	to->attempts = copies;
	for (size_t i = 0; copies && i < count; i++) {
		copies[to->attempt_count] = arena_strdup(arena, attempts[i]);
		to->attempt_count += copies[to->attempt_count] != NULL;
	}
}

static const char *attempt_at(const struct binary_context *context,
			      const struct mapped_object *object, size_t index)
{
	const struct binary_match *match = object->match;

	if (object->kind == OBJECT_KERNEL)
		return kernel_symbols_attempt(context->kernel, index);
	if (object->kind == OBJECT_MODULE)
		match = kernel_symbols_module_file(context->kernel, &object->request);
	return match ? binary_match_attempt(match, index) : NULL;
}

static void take_attempts(struct binary_statistics *entry, const struct binary_context *context,
			  struct arena *arena)
{
	SCOPED(string_list_release) struct string_list attempts = { 0 };

	for (const char *attempt; entry->kind != OBJECT_JIT &&
				  (attempt = attempt_at(context, entry->object, attempts.count));) {
		if (!ARRAY_PUSH(&attempts, attempt))
			break;
	}
	copy_attempts(&entry->report, attempts.items, attempts.count, arena);
	entry->object = NULL;
}

void statistics_add_sources(struct statistics *statistics, const struct source_set *set,
			    const struct binary_context *context)
{
	add_stack_counts(&statistics->stacks, &set->counts);
	for (size_t i = 0; i < set->sources.count; i++) {
		const struct symbol_source *source = INTERNER_AT(&set->sources, i);
		const struct binary_match *match =
			source->example ? source->example->object->match : NULL;

		if (!source->example)
			statistics->unmapped_samples += source->leaf_samples;
		else if (source->frames.count || source->stack_samples)
			add_source(statistics, source, context);
		if (match && match->binary && !binary_info(match->binary)->arch)
			statistics->machine_without_plugin =
				MAX(statistics->machine_without_plugin,
				    binary_info(match->binary)->elf_machine);
	}
	for (size_t i = 0; i < statistics->binaries.count; i++)
		take_attempts(INTERNER_AT(&statistics->binaries, i), context, &statistics->arena);
}

static void add_event(struct statistics *whole, const struct event_totals *event)
{
	for (size_t i = 0; i < whole->events.count; i++) {
		struct event_totals *known = &whole->events.items[i];
		if (strcmp(known->name, event->name) != 0 ||
		    strcmp(known->period_column, event->period_column) != 0)
			continue;
		known->samples += event->samples;
		known->period = saturating_add(known->period, event->period);
		return;
	}

	struct event_totals copy = *event;
	copy.name = arena_strdup(&whole->arena, event->name);
	copy.count_column = arena_strdup(&whole->arena, event->count_column);
	copy.period_column = arena_strdup(&whole->arena, event->period_column);
	if (copy.name && copy.count_column && copy.period_column)
		(void)ARRAY_PUSH(&whole->events, copy);
}

void statistics_add_window(struct statistics *whole, const struct statistics *window)
{
	struct sample_summary samples = window->samples;

	samples.rejects = (struct rejects){ 0 };
	scan_counts_add(&whole->records, &window->records);
	sample_summary_add(&whole->samples, &samples);
	add_stack_counts(&whole->stacks, &window->stacks);
	whole->unmapped_samples += window->unmapped_samples;
	whole->machine_without_plugin =
		MAX(whole->machine_without_plugin, window->machine_without_plugin);
	for (size_t i = 0; i < window->events.count; i++)
		add_event(whole, &window->events.items[i]);
	for (size_t i = 0; i < window->binaries.count; i++) {
		const struct binary_statistics *added = INTERNER_AT(&window->binaries, i);
		struct binary_statistics *entry =
			add_binary(whole, added, MAX_BINARIES_OF_ALL_WINDOWS);
		if (entry && !entry->report.attempt_count && added->report.attempt_count)
			copy_attempts(&entry->report, added->report.attempts,
				      added->report.attempt_count, &whole->arena);
	}
}

void statistics_release(struct statistics *statistics)
{
	rejects_release(&statistics->samples.rejects);
	free(statistics->events.items);
	interner_release(&statistics->binaries.table);
	arena_release(&statistics->arena);
	*statistics = (struct statistics){ 0 };
}
