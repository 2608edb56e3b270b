#include "events/filter.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "events/listing.h"

#define SECONDS_FORMAT "%" PRIu64 ".%09" PRIu64
#define SECONDS(time) (time) / NANOSECONDS_PER_SECOND, (time) % NANOSECONDS_PER_SECOND

static uint64_t time_at(struct interval span, uint64_t share)
{
	uint64_t length = span.last - span.first;

	return span.first + length / WHOLE_RECORDING * share +
	       (length % WHOLE_RECORDING * share + WHOLE_RECORDING / 2) / WHOLE_RECORDING;
}

bool filter_init(struct filter *filter, const struct selection *selection, struct interval span,
		 struct arena *arena)
{
	*filter = (struct filter){
		.selection = selection,
		.times = selection->times,
		.is_active = selection->pids.count || selection->tids.count ||
			     selection->cpus.count || selection->times.count ||
			     selection->comms.count,
	};
	if (!selection->times_are_relative)
		return true;

	filter->times.items = arena_new(arena, filter->times.count, sizeof(struct interval));
	for (size_t i = 0; filter->times.items && i < filter->times.count; i++) {
		struct interval share = selection->times.items[i];
		struct interval *time = &filter->times.items[i];

		*time = (struct interval){ time_at(span, share.first), time_at(span, share.last) };
		if (time->last > time->first && time->last != span.last)
			time->last--; // so that neighbouring slices share no sample
	}
	return filter->times.items;
}

static bool passes(const struct interval_list *list, uint64_t value)
{
	return !list->count || interval_list_holds(list, value);
}

static void note_id(struct interner *ids, uint32_t id)
{
	if (id != UINT32_MAX)
		interner_add(ids, &id, sizeof(id), NULL);
}

bool filter_accepts(const struct filter *filter, const struct filter_subject *subject,
		    struct rejects *rejects)
{
	const struct selection *selection = filter->selection;
	const char *name = subject->thread_name;

	if (passes(&selection->pids, subject->pid) && passes(&selection->tids, subject->tid) &&
	    passes(&selection->cpus, subject->cpu) &&
	    (!filter->times.count || (subject->time && passes(&filter->times, subject->time))) &&
	    (!selection->comms.count || (name && string_list_holds(&selection->comms, name))))
		return true;
	if (!rejects)
		return false;

	rejects->count++;
	if (selection->pids.count)
		note_id(&rejects->pids, subject->pid);
	if (selection->tids.count)
		note_id(&rejects->tids, subject->tid);
	if (selection->cpus.count)
		note_id(&rejects->cpus, subject->cpu);
	if (selection->comms.count && name)
		interner_string(&rejects->names, name);
	interval_include_time(&rejects->times, subject->time);
	return false;
}

static void merge_set(struct interner *into, const struct interner *other)
{
	for (size_t i = 0; i < other->count; i++)
		interner_add(into, other->items[i]->key, other->items[i]->key_size, NULL);
}

void rejects_merge(struct rejects *into, const struct rejects *other)
{
	merge_set(&into->pids, &other->pids);
	merge_set(&into->tids, &other->tids);
	merge_set(&into->cpus, &other->cpus);
	merge_set(&into->names, &other->names);
	interval_include_time(&into->times, other->times.first);
	interval_include_time(&into->times, other->times.last);
	into->count += other->count;
}

void rejects_release(struct rejects *rejects)
{
	interner_release(&rejects->pids);
	interner_release(&rejects->tids);
	interner_release(&rejects->cpus);
	interner_release(&rejects->names);
}

static const char *list_ids(const struct interner *ids, struct arena *arena)
{
	SCOPED(interner_release) struct interner words = { 0 };

	for (size_t i = 0; i < ids->count; i++) {
		char word[16];
		snprintf(word, sizeof(word), "%" PRIu32,
			 *(const uint32_t *)interned_key(ids->items[i]));
		interner_string(&words, word);
	}
	return listing_of(&words, arena);
}

static const char *add_clause(struct arena *arena, const char *text, const char *flag,
			      const char *holdings)
{
	return text && holdings
		       ? arena_format(arena, "%s; for %s it holds %s", text, flag, holdings)
		       : NULL;
}

struct error *filter_error(const struct filter *filter, const struct rejects *rejects)
{
	const struct selection *selection = filter->selection;
	const struct interval times = rejects->times;
	SCOPED(arena_release) struct arena arena = { 0 };
	const char *text = "no sample matches the filters";

	if (selection->pids.count)
		text = add_clause(&arena, text, "--pid", list_ids(&rejects->pids, &arena));
	if (selection->tids.count)
		text = add_clause(&arena, text, "--tid", list_ids(&rejects->tids, &arena));
	if (selection->comms.count)
		text = add_clause(&arena, text, "--comms", listing_of(&rejects->names, &arena));
	if (selection->cpus.count)
		text = add_clause(&arena, text, "--cpu",
				  rejects->cpus.count
					  ? list_ids(&rejects->cpus, &arena)
					  : "no CPU numbers (record with --sample-cpu)");
	if (selection->times.count)
		text = add_clause(&arena, text, "--time",
				  times.last
					  ? arena_format(&arena, SECONDS_FORMAT "," SECONDS_FORMAT,
							 SECONDS(times.first), SECONDS(times.last))
					  : "no times (record with -T)");
	return text ? error_new("%s", text) : error_no_memory();
}
