// A collection marks what the surviving versions refer to, and drops the rest. Range trees share
// their nodes, so those are copied to a new arena instead.
//
// It forgets only what was past at the collection before. That grace is for samples that come a
// little late, and for those taken as a task is torn down: in recent kernels, do_exit() in
// kernel/exit.c records the exit before it frees the address space.
#include "timeline/collect.h"

#include "base/memory.h"
#include "timeline/history.h"

// About a thousand short processes, and 2 MB.
enum {
	FEWEST_CHANGES_TO_COLLECT = 1 << 13
};

// What was kept includes the garbage of the last interval. So both sides count alike, or each
// interval would be longer than the one before.
bool timeline_should_collect(const struct timeline *timeline)
{
	const size_t new_nodes = timeline->editor.node_count - timeline->kept_nodes;

	return timeline->new_changes >= FEWEST_CHANGES_TO_COLLECT &&
	       timeline->new_changes + new_nodes >=
		       (timeline->kept_size + timeline->kept_nodes) / 2;
}

static void want_version(struct history *history, struct moment moment)
{
	const size_t seen = history_count_until(history, moment, UINT64_MAX);

	if (seen)
		history->items[seen - 1].is_wanted = true;
}

void timeline_keep(struct timeline *timeline, uint32_t pid, uint32_t tid, struct moment moment)
{
	const uint32_t ids[] = { KERNEL_PID, pid, tid };

	for (size_t i = 0; i < COUNT_OF(ids); i++) {
		struct task_history *task = INTERNER_FIND(&timeline->tasks, ids[i]);
		if (!task)
			continue;
		task->was_viewed = true;
		want_version(&task->spaces, moment);
		want_version(&task->names, moment);
	}
}

// A thread that calls exec takes the number of its process, and its own number gets no EXIT record
// (de_thread() in fs/exec.c). So the threads that an exec found are over too.
static bool is_over(const struct timeline *timeline, const struct task_history *thread,
		    const struct task_history *process)
{
	if (thread->has_exited)
		return moment_precedes(thread->exited, timeline->forgotten_before);
	return process && process != thread && moment_precedes(thread->named, process->started) &&
	       moment_precedes(process->started, timeline->forgotten_before);
}

// A process outlives its first thread for as long as any other runs.
static void drop_exited_tasks(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->tasks.count; i++) {
		struct task_history *task = INTERNER_AT(&timeline->tasks, i);
		struct task_history *process = INTERNER_FIND(&timeline->tasks, task->pid);

		if (!task->was_viewed && is_over(timeline, task, process))
			continue;
		task->is_needed = true;
		if (process)
			process->is_needed = true;
	}
	for (size_t i = 0; i < timeline->tasks.count; i++) {
		struct task_history *task = INTERNER_AT(&timeline->tasks, i);

		if (task->is_needed) {
			task->is_needed = task->was_viewed = false;
		} else {
			task_history_release(task);
			interner_drop(&timeline->tasks.table, i);
		}
	}
	interner_compact(&timeline->tasks.table);
}

static void drop_superseded(struct history *history, struct moment horizon)
{
	const size_t past = history_count_until(history, horizon, UINT64_MAX);
	size_t kept = 0;

	for (size_t i = 0; i < history->count; i++) {
		struct version version = history->items[i];
		if (i + 1 < past && !version.is_wanted)
			continue;
		if (!kept && i) // a sample from before the horizon gets the nearest version
			version.moment = (struct moment){ 0 };
		version.is_wanted = false;
		history->items[kept++] = version;
	}
	history->count = kept;
	ARRAY_TRIM(history);
}

static bool keep_versions(struct timeline *timeline, struct task_history *task)
{
	drop_superseded(&task->spaces, timeline->forgotten_before);
	drop_superseded(&task->names, timeline->forgotten_before);
	timeline->kept_size += task->spaces.count + task->names.count;

	for (size_t i = 0; i < task->names.count; i++) {
		const char *name = task->names.items[i].name;
		if (name)
			*INTERNER_VALUE(&timeline->names,
					CONTAINER_OF(name, struct interned, key)) = true;
	}
	for (size_t i = 0; i < task->spaces.count; i++) {
		struct address_space *space = &task->spaces.items[i].space;

		mapping_mark(space->program);
		if (space->jitdump)
			space->jitdump->is_in_timeline = true;
		if (!range_tree_move(&timeline->editor, &space->code) ||
		    !range_tree_move(&timeline->editor, &space->data))
			return false;
	}
	return true;
}

static void drop_unused_names(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->names.count; i++) {
		bool *is_used = INTERNER_AT(&timeline->names, i);
		if (*is_used)
			*is_used = false;
		else
			interner_drop(&timeline->names.table, i);
	}
	interner_compact(&timeline->names.table);
}

static void drop_unused_mappings(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->mappings.count; i++) {
		struct mapping *mapping = INTERNER_AT(&timeline->mappings, i);
		if (mapping->is_marked || mapping->is_pinned) {
			mapping->is_marked = false;
			mapping->object->is_marked = true;
		} else {
			interner_drop(&timeline->mappings.table, i);
		}
	}
	interner_compact(&timeline->mappings.table);
}

static void drop_unused_objects(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->paths.count; i++)
		INTERNER_AT(&timeline->paths, i)->objects = NULL;
	for (size_t i = 0; i < timeline->objects.count; i++) {
		struct mapped_object *object = INTERNER_AT(&timeline->objects, i);
		if (object->is_marked) {
			object->is_marked = false;
			object->next_at_path = object->place->objects;
			object->place->objects = object;
		} else {
			interner_drop(&timeline->objects.table, i);
		}
	}
	for (size_t i = 0; i < timeline->paths.count; i++) {
		if (!INTERNER_AT(&timeline->paths, i)->objects)
			interner_drop(&timeline->paths.table, i);
	}
	interner_compact(&timeline->objects.table);
	interner_compact(&timeline->paths.table);
}

struct error *timeline_collect(struct timeline *timeline, struct moment horizon)
{
	SCOPED(arena_release) struct arena old_ranges = range_editor_renew(&timeline->editor);

	timeline->forgotten_before = timeline->next_to_forget;
	timeline->next_to_forget = horizon;
	if (moment_precedes(horizon, timeline->forgotten_before))
		timeline->forgotten_before = horizon;
	timeline->new_changes = timeline->kept_size = 0;
	timeline->edit.is_open = false;

	if (!timeline->keeps_exited_tasks)
		drop_exited_tasks(timeline);
	for (size_t i = 0; i < timeline->tasks.count; i++) {
		if (!keep_versions(timeline, INTERNER_AT(&timeline->tasks, i)))
			return error_no_memory();
	}
	drop_unused_names(timeline);
	drop_unused_mappings(timeline);
	drop_unused_objects(timeline);
	timeline->kept_size += timeline->mappings.count;
	timeline->kept_nodes = timeline->editor.node_count;
	return NULL;
}

void timeline_end_window(struct timeline *timeline, bool is_live)
{
	for (size_t i = 0; i < timeline->mappings.count; i++)
		INTERNER_AT(&timeline->mappings, i)->is_pinned = false;
	for (size_t i = 0; i < timeline->objects.count; i++) {
		struct mapped_object *object = INTERNER_AT(&timeline->objects, i);
		const struct binary_match *match = object->match;
		const bool may_turn_up =
			is_live && object->kind == OBJECT_FILE && match && !match->binary;

		if (!match || (!may_turn_up && binary_match_keep(match)))
			continue;
		object->match = NULL;
		object->is_preloaded = false;
		object->request.pid = object->last_mapped_by;
	}
}
