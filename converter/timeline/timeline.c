#include "timeline/timeline.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "timeline/history.h"

struct object_key {
	uint64_t path, listed, inode;
	struct build_id build_id;
	uint32_t kind, is_32_bit;
};

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){
		.tasks.table.can_drop = true,
		.editor.random_state = random_secret[0],
		.names.table.can_drop = true,
		.paths.table.can_drop = true,
		.objects.table.can_drop = true,
		.mappings.table.can_drop = true,
	};
	pthread_mutex_init(&timeline->mutex, NULL);
}

void timeline_release(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->tasks.count; i++)
		task_history_release(INTERNER_AT(&timeline->tasks, i));
	interner_release(&timeline->tasks.table);
	interner_release(&timeline->names.table);
	interner_release(&timeline->paths.table);
	interner_release(&timeline->objects.table);
	interner_release(&timeline->mappings.table);
	arena_release(&timeline->editor.arena);
	pthread_mutex_destroy(&timeline->mutex);
}

static struct mapped_object *add_object(struct timeline *timeline, enum object_kind kind,
					const struct binary_request *request)
{
	struct interned *path =
		INTERNER_ADD_ENTRY(&timeline->paths, request->path, strlen(request->path), NULL);
	if (!path)
		return NULL;

	struct object_key key = { (uintptr_t)path,
				  (uintptr_t)request->listed,
				  request->inode,
				  request->build_id,
				  kind,
				  request->is_32_bit };
	bool added;
	struct mapped_object *object = INTERNER_ADD(&timeline->objects, key, &added);

	if (added) {
		object->kind = kind;
		object->index = timeline->objects_made++;
		object->request = *request;
		object->request.path = path->key;
		object->place = INTERNER_VALUE(&timeline->paths, path);
		object->next_at_path = object->place->objects;
		object->place->objects = object;
	}
	if (object)
		object->last_mapped_by = request->pid;
	return object;
}

const struct mapping *timeline_mapping(struct timeline *timeline, enum object_kind kind,
				       const struct binary_request *request, struct mapping mapping)
{
	mapping.object = add_object(timeline, kind, request);
	if (!mapping.object)
		return NULL;

	const struct mapping_key key = mapping_key(&mapping);
	bool added;
	struct mapping *known = INTERNER_ADD(&timeline->mappings, key, &added);
	if (added)
		*known = mapping;
	return known;
}

bool timeline_identify(struct timeline *timeline, const char *path, const struct listed_id *listed)
{
	const struct mapped_path *place = INTERNER_FIND_BYTES(&timeline->paths, path, strlen(path));
	bool was_sought = false;

	for (struct mapped_object *object = place ? place->objects : NULL; object;
	     object = object->next_at_path) {
		struct binary_request *request = &object->request;
		bool has_own_id = request->build_id.size && !request->listed;

		if (has_own_id || request->is_32_bit ||
		    (object->kind != OBJECT_FILE && object->kind != OBJECT_MODULE))
			continue;
		binary_request_identify(request, listed);
		was_sought |= object->match != NULL;
		object->match = NULL;
	}
	return was_sought;
}

static struct version latest(const struct history *history)
{
	return history && history->count ? history->items[history->count - 1]
					 : (struct version){ 0 };
}

static struct version latest_space(const struct timeline *timeline, uint32_t pid)
{
	const struct task_history *task = INTERNER_FIND(&timeline->tasks, pid);

	return latest(task ? &task->spaces : NULL);
}

struct address_space timeline_present_space(const struct timeline *timeline, uint32_t pid)
{
	return latest_space(timeline, pid).space;
}

// These two are called with the mutex held.

static struct task_history *add_task(struct timeline *timeline, uint32_t id)
{
	bool added;
	struct task_history *task = INTERNER_ADD(&timeline->tasks, id, &added);

	if (added)
		task->pid = id;
	return task;
}

static void append(struct timeline *timeline, struct history *history, struct moment moment,
		   struct version version, bool replaces_last)
{
	version.sequence = ++timeline->sequence;
	version.moment = moment;
	if (moment_precedes(moment, latest(history).moment))
		version.moment = latest(history).moment;
	if (replaces_last && history->count)
		history->count--;
	(void)ARRAY_PUSH(history, version);
	timeline->new_changes++;
}

// NULL when memory ran out.
static struct task_history *append_space(struct timeline *timeline, struct moment moment,
					 uint32_t pid, struct version version, bool replaces_last)
{
	LOCK_SCOPE(&timeline->mutex);
	struct task_history *process = add_task(timeline, pid);

	if (process)
		append(timeline, &process->spaces, moment, version, replaces_last);
	return process;
}

static struct task_history *append_name(struct timeline *timeline, struct moment moment,
					uint32_t pid, uint32_t tid, const char *name, bool is_born)
{
	LOCK_SCOPE(&timeline->mutex);
	struct task_history *thread = add_task(timeline, tid);

	if (thread) {
		thread->pid = pid;
		if (moment_precedes(thread->named, moment))
			thread->named = moment;
		const uint64_t birth =
			is_born ? timeline->sequence + 1 : latest(&thread->names).birth;
		append(timeline, &thread->names, moment,
		       (struct version){ .name = name, .birth = birth, .pid = pid }, false);
	}
	return thread;
}

// A process that perf attached to has all its mappings at one time. They make one version.
static bool continues_edit(struct timeline *timeline, struct moment moment, uint32_t pid)
{
	if (timeline->edit.is_open && timeline->edit.pid == pid &&
	    !memcmp(&timeline->edit.moment, &moment, sizeof(moment)))
		return true;
	timeline->editor.generation++;
	timeline->edit.is_open = true;
	timeline->edit.pid = pid;
	timeline->edit.moment = moment;
	return false;
}

// The kernel maps a program before its loader, but /proc/PID/maps lists them by address.
static bool is_better_program(const struct mapping *mapping, const struct mapping *program)
{
	const char *path = mapping->object->request.path;

	if (mapping->object->kind != OBJECT_FILE || path[0] == '[')
		return false;
	return !program || (strstr(text_basename(program->object->request.path), ".so") &&
			    !strstr(text_basename(path), ".so"));
}

void timeline_map_code(struct timeline *timeline, struct moment moment, uint32_t pid,
		       const struct mapping *mapping)
{
	struct version version = latest_space(timeline, pid);
	struct address_space *space = &version.space;
	struct range_editor *editor = &timeline->editor;
	bool continues = continues_edit(timeline, moment, pid);
	bool is_kernel_image = mapping->object->kind == OBJECT_KERNEL;

	if (is_kernel_image || is_better_program(mapping, space->program))
		space->program = mapping;
	if (!is_kernel_image)
		space->code = range_tree_assign(editor, space->code, mapping->start, mapping->limit,
						mapping);
	if (range_tree_overlaps(space->data, mapping->start, mapping->limit))
		space->data = range_tree_assign(editor, space->data, mapping->start, mapping->limit,
						NULL);
	space->has_jit_code |= mapping->object->kind == OBJECT_JIT;
	append_space(timeline, moment, pid, version, continues);
}

void timeline_map_data(struct timeline *timeline, struct moment moment, uint32_t pid,
		       struct vaddr start, struct vaddr limit, const struct mapping *mapping)
{
	struct version version = latest_space(timeline, pid);
	struct address_space *space = &version.space;
	bool covers_code = range_tree_overlaps(space->code, start, limit);

	if (!covers_code && !mapping)
		return;

	bool continues = continues_edit(timeline, moment, pid);
	if (covers_code)
		space->code = range_tree_assign(&timeline->editor, space->code, start, limit, NULL);
	if (mapping)
		space->data =
			range_tree_assign(&timeline->editor, space->data, start, limit, mapping);
	append_space(timeline, moment, pid, version, continues);
}

void timeline_set_jitdump(struct timeline *timeline, struct moment moment, uint32_t pid,
			  struct mapped_jitdump *jitdump)
{
	struct version version = latest_space(timeline, pid);

	version.space.jitdump = jitdump;
	timeline->edit.is_open = false;
	append_space(timeline, moment, pid, version, false);
}

static void start_process(struct timeline *timeline, struct moment moment, uint32_t pid,
			  struct version version)
{
	struct task_history *process = append_space(timeline, moment, pid, version, false);

	timeline->edit.is_open = false;
	if (!process)
		return;
	process->has_exited = false;
	if (moment.time)
		process->started = moment;
}

void timeline_fork_process(struct timeline *timeline, struct moment moment, uint32_t pid,
			   uint32_t parent_pid)
{
	start_process(timeline, moment, pid, latest_space(timeline, parent_pid));
}

void timeline_exec(struct timeline *timeline, struct moment moment, uint32_t pid)
{
	struct version version = { 0 };

	// Without a time, it may have been written after mappings that the new program made on
	// another CPU.
	if (!moment.time) {
		version = latest_space(timeline, pid);
		version.space.program = NULL;
	}
	start_process(timeline, moment, pid, version);
}

void timeline_name_thread(struct timeline *timeline, struct moment moment, uint32_t pid,
			  uint32_t tid, struct span name, bool is_exec)
{
	const struct interned *entry =
		INTERNER_ADD_ENTRY(&timeline->names, name.data, name.size, NULL);

	append_name(timeline, moment, pid, tid, entry ? entry->key : NULL, is_exec);
}

void timeline_fork_thread(struct timeline *timeline, struct moment moment, uint32_t pid,
			  uint32_t tid, uint32_t parent_tid)
{
	const struct task_history *parent = INTERNER_FIND(&timeline->tasks, parent_tid);
	struct task_history *thread = append_name(
		timeline, moment, pid, tid, latest(parent ? &parent->names : NULL).name, true);

	if (thread)
		thread->has_exited = false;
}

void timeline_exit_thread(struct timeline *timeline, struct moment moment, uint32_t tid)
{
	struct task_history *thread = INTERNER_FIND(&timeline->tasks, tid);

	timeline->new_changes++;
	// One that comes late may be of an earlier thread with the same number.
	if (!thread || tid == KERNEL_PID || moment_precedes(moment, thread->named))
		return;
	thread->has_exited = true;
	thread->exited = moment;
}

uint64_t timeline_publish(struct timeline *timeline)
{
	timeline->edit.is_open = false;
	return timeline->sequence;
}

// The version in force. Narrows the view's span to that version's.
static struct version look_back(const struct history *history, struct moment moment,
				uint64_t sequence, struct task_view *view)
{
	const size_t seen = history_count_until(history, moment, sequence);

	if (seen < history->count && history->items[seen].sequence <= sequence &&
	    moment_precedes(history->items[seen].moment, view->until))
		view->until = history->items[seen].moment;
	if (!seen)
		return (struct version){ 0 };
	if (moment_precedes(view->from, history->items[seen - 1].moment))
		view->from = history->items[seen - 1].moment;
	return history->items[seen - 1];
}

// A task that is still being sampled is not collected, whatever the records say.
static const struct task_history *view_task(const struct timeline *timeline, uint32_t id)
{
	static const struct task_history unknown;
	struct task_history *task = INTERNER_FIND(&timeline->tasks, id);

	if (!task)
		return &unknown;
	task->was_viewed = true;
	return task;
}

struct task_view timeline_view(const struct timeline *timeline, uint32_t pid, uint32_t tid,
			       struct moment moment, uint64_t sequence)
{
	struct task_view view = { .until = { UINT64_MAX, UINT64_MAX } };
	LOCK_SCOPE((pthread_mutex_t *)&timeline->mutex);
	const struct task_history *process = view_task(timeline, pid);

	view.kernel =
		look_back(&view_task(timeline, KERNEL_PID)->spaces, moment, sequence, &view).space;
	if (pid != KERNEL_PID) // a task that is being reaped has this pid too
		view.user = look_back(&process->spaces, moment, sequence, &view).space;
	view.process_name = look_back(&process->names, moment, sequence, &view).name;

	const struct version thread =
		look_back(&view_task(timeline, tid)->names, moment, sequence, &view);
	view.thread_name = thread.name;
	view.life = thread.birth;
	view.pid = thread.pid;
	if (!pid && !tid && !view.thread_name)
		view.process_name = view.thread_name = "swapper";
	return view;
}
