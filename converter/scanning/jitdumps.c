#include "scanning/jitdumps.h"

#include <time.h>

// Many processes may map one file, and under several names. A later process with the same pid
// empties the file and begins again, which makes another generation.
struct file_key {
	uint64_t device, inode, generation;
};

static struct file_key first_key(const struct mapped_file *file)
{
	return (struct file_key){ file->status.st_dev, file->status.st_ino, 0 };
}

static struct jit_clock clock_of(const struct recording *recording)
{
	const struct time_conversion *cycles = &recording->time_conversion;
	const struct attr *attr =
		recording->events.count ? &recording->events.items[0]->attr : NULL;

	return (struct jit_clock){
		.is_monotonic = attr && attr->use_clock_id && attr->clock_id == CLOCK_MONOTONIC,
		.shift = cycles->shift,
		.multiplier = cycles->multiplier,
		.zero = cycles->zero,
		.cycles = cycles->cycles,
		.mask = cycles->mask,
		.is_short = cycles->is_short,
	};
}

struct mapped_jitdump *jitdump_set_open(struct jitdump_set *set, struct target *target,
					const char *path, uint32_t pid, uint64_t time)
{
	const struct symbol_context context = target_symbol_context(target, &target->arena);
	const struct jit_clock clock = clock_of(target->recording);
	SCOPED(mapped_file_close) struct mapped_file file;
	struct mapped_jitdump *entry;
	bool added;

	if (!jitdump_file_open(&context, path, pid, &file))
		return NULL;

	set->files.table.can_drop = true;
	for (struct file_key key = first_key(&file);; key.generation++) {
		entry = INTERNER_ADD(&set->files, key, &added);
		if (!entry || !entry->dump || !mapped_log_changed(jitdump_file(entry->dump)))
			break;
	}
	if (!entry)
		return NULL;
	if (added)
		entry->dump = jitdump_read(&file, path, &clock, set->follows, target->warnings);
	if (added && entry->dump) {
		// A child that begins a dump of its own still runs the code that it was forked in.
		struct mapped_jitdump *parent =
			timeline_present_space(target->timeline, pid).jitdump;
		if (jitdump_inherit(entry->dump, pid, parent ? parent->dump : NULL, time))
			entry->parent = parent;
	}
	entry->is_in_timeline = true;
	return entry->dump ? entry : NULL;
}

struct error *jitdump_set_follow(struct jitdump_set *set, struct target *target)
{
	for (size_t i = 0; i < set->files.count; i++) {
		struct jitdump *dump = INTERNER_AT(&set->files, i)->dump;
		if (!dump || !jitdump_may_lag(dump) || !mapped_log_has_grown(jitdump_file(dump)))
			continue;
		TRY(dispatcher_drain(&target->dispatcher));
		jitdump_follow(dump, target->warnings);
	}
	return NULL;
}

void jitdump_set_unmark(struct jitdump_set *set)
{
	for (size_t i = 0; i < set->files.count; i++)
		INTERNER_AT(&set->files, i)->is_in_timeline = false;
}

void jitdump_set_sweep(struct jitdump_set *set)
{
	for (size_t i = set->files.count; i--;) { // a parent comes before its children
		const struct mapped_jitdump *entry = INTERNER_AT(&set->files, i);
		if (entry->is_in_timeline && entry->parent)
			entry->parent->is_in_timeline = true;
	}
	for (size_t i = 0; i < set->files.count; i++) {
		struct mapped_jitdump *entry = INTERNER_AT(&set->files, i);
		if (entry->is_in_timeline)
			continue;
		jitdump_free(entry->dump);
		interner_drop(&set->files.table, i);
	}
	interner_compact(&set->files.table);
}

void jitdump_set_release(struct jitdump_set *set)
{
	for (size_t i = 0; i < set->files.count; i++)
		jitdump_free(INTERNER_AT(&set->files, i)->dump);
	interner_release(&set->files.table);
}
