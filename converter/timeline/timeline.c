#include "timeline/timeline.h"

#include "base/bisect.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"

struct version {
	struct moment moment;
	uint64_t sequence; // neither this nor the moment falls along a history
	union {
		struct address_space space;
		const char *name;
	};
};

struct history {
	struct version *items;
	size_t count, capacity;
};

struct object_key {
	uint64_t path, listed, inode;
	struct build_id build_id;
	uint32_t kind, is_32_bit;
};

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){
		.spaces.value_size = sizeof(struct history),
		.names.value_size = sizeof(struct history),
		.editor.random_state = random_secret[0],
		.paths.value_size = sizeof(struct mapped_path),
		.objects.value_size = sizeof(struct mapped_object),
		.mappings.value_size = sizeof(struct mapping),
	};
	pthread_mutex_init(&timeline->mutex, NULL);
}

static void release_histories(struct interner *table)
{
	for (size_t i = 0; i < table->count; i++)
		free(((struct history *)interned_value(table->items[i]))->items);
	interner_release(table);
}

void timeline_release(struct timeline *timeline)
{
	release_histories(&timeline->spaces);
	release_histories(&timeline->names);
	interner_release(&timeline->paths);
	interner_release(&timeline->objects);
	interner_release(&timeline->mappings);
	interner_release(&timeline->strings);
	arena_release(&timeline->editor.arena);
	pthread_mutex_destroy(&timeline->mutex);
}

const char *timeline_string(struct timeline *timeline, struct span text)
{
	LOCK_SCOPE(&timeline->mutex);
	struct interned *entry = interner_add(&timeline->strings, text.data, text.size, NULL);

	return entry ? entry->key : NULL;
}

struct mapped_object *timeline_object(struct timeline *timeline, enum object_kind kind,
				      const struct binary_request *request)
{
	LOCK_SCOPE(&timeline->mutex);
	struct interned *path =
		interner_add(&timeline->paths, request->path, strlen(request->path), NULL);
	if (!path)
		return NULL;

	struct object_key key = { path->id,	  (uintptr_t)request->listed,
				  request->inode, request->build_id,
				  kind,		  request->is_32_bit };
	bool added = false;
	struct interned *entry = interner_add(&timeline->objects, &key, sizeof(key), &added);
	struct mapped_object *object = interned_value(entry);

	if (added) {
		object->kind = kind;
		object->index = entry->id;
		object->request = *request;
		object->request.path = path->key;
		object->place = interned_value(path);
		object->next_at_path = object->place->objects;
		object->place->objects = object;
	}
	return object;
}

const struct mapping *timeline_mapping(struct timeline *timeline, const struct mapping *mapping)
{
	uint64_t key[] = { mapping->object->index, mapping->start.value, mapping->limit.value,
			   mapping->offset.value,  mapping->serial,	 mapping->pid };
	LOCK_SCOPE(&timeline->mutex);
	bool added;
	struct mapping *known =
		interned_value(interner_add(&timeline->mappings, key, sizeof(key), &added));

	if (added)
		*known = *mapping;
	return known;
}

bool timeline_identify(struct timeline *timeline, const char *path, const struct listed_id *listed)
{
	const struct mapped_path *place =
		interned_value(interner_find(&timeline->paths, path, strlen(path)));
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

static struct version latest(const struct interner *table, uint32_t id)
{
	const struct history *history = interned_value(interner_find(table, &id, sizeof(id)));

	return history && history->count ? history->items[history->count - 1]
					 : (struct version){ 0 };
}

static void append(struct timeline *timeline, struct interner *table, uint32_t id,
		   struct moment moment, struct version version, bool replaces_last)
{
	LOCK_SCOPE(&timeline->mutex);
	struct history *history = interned_value(interner_add(table, &id, sizeof(id), NULL));
	if (!history)
		return;

	version.sequence = ++timeline->sequence;
	version.moment = moment;
	if (history->count && moment_precedes(moment, history->items[history->count - 1].moment))
		version.moment = history->items[history->count - 1].moment;
	if (replaces_last && history->count)
		history->count--;
	(void)ARRAY_PUSH(history, version); // a failure is counted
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
	struct version version = latest(&timeline->spaces, pid);
	struct address_space *space = &version.space;
	struct range_editor *editor = &timeline->editor;
	bool continues = continues_edit(timeline, moment, pid);
	bool is_kernel_image = mapping->object->kind == OBJECT_KERNEL;

	if (is_kernel_image || is_better_program(mapping, space->program))
		space->program = mapping;
	if (!is_kernel_image)
		space->code = range_tree_assign(editor, space->code, mapping->start.value,
						mapping->limit.value, mapping);
	if (range_tree_overlaps(space->data, mapping->start.value, mapping->limit.value))
		space->data = range_tree_assign(editor, space->data, mapping->start.value,
						mapping->limit.value, NULL);
	append(timeline, &timeline->spaces, pid, moment, version, continues);
}

void timeline_map_data(struct timeline *timeline, struct moment moment, uint32_t pid,
		       uint64_t start, uint64_t limit, const struct mapping *mapping)
{
	struct version version = latest(&timeline->spaces, pid);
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
	append(timeline, &timeline->spaces, pid, moment, version, continues);
}

static void replace_space(struct timeline *timeline, struct moment moment, uint32_t pid,
			  struct version version)
{
	timeline->edit.is_open = false;
	append(timeline, &timeline->spaces, pid, moment, version, false);
}

void timeline_set_jitdump(struct timeline *timeline, struct moment moment, uint32_t pid,
			  const struct jitdump *jitdump)
{
	struct version version = latest(&timeline->spaces, pid);

	version.space.jitdump = jitdump;
	replace_space(timeline, moment, pid, version);
}

void timeline_fork_process(struct timeline *timeline, struct moment moment, uint32_t pid,
			   uint32_t parent_pid)
{
	replace_space(timeline, moment, pid, latest(&timeline->spaces, parent_pid));
}

void timeline_exec(struct timeline *timeline, struct moment moment, uint32_t pid)
{
	struct version version = { 0 };

	// Without a time, it may have been written after mappings that the new program made on
	// another CPU.
	if (!moment.time) {
		version = latest(&timeline->spaces, pid);
		version.space.program = NULL;
	}
	replace_space(timeline, moment, pid, version);
}

void timeline_name_thread(struct timeline *timeline, struct moment moment, uint32_t tid,
			  const char *name)
{
	append(timeline, &timeline->names, tid, moment, (struct version){ .name = name }, false);
}

void timeline_fork_thread(struct timeline *timeline, struct moment moment, uint32_t tid,
			  uint32_t parent_tid)
{
	append(timeline, &timeline->names, tid, moment, latest(&timeline->names, parent_tid),
	       false);
}

uint64_t timeline_publish(struct timeline *timeline)
{
	timeline->edit.is_open = false;
	return timeline->sequence;
}

// The version in force. Narrows the view's span to that version's.
static struct version look_back(const struct interner *table, uint32_t id, struct moment moment,
				uint64_t sequence, struct task_view *view)
{
	const struct history *history = interned_value(interner_find(table, &id, sizeof(id)));
	const size_t seen = BISECT(i, history ? history->count : 0,
				   !moment_precedes(moment, history->items[i].moment) &&
					   history->items[i].sequence <= sequence);

	if (history && seen < history->count && history->items[seen].sequence <= sequence &&
	    moment_precedes(history->items[seen].moment, view->until))
		view->until = history->items[seen].moment;
	if (!seen)
		return (struct version){ 0 };
	if (moment_precedes(view->from, history->items[seen - 1].moment))
		view->from = history->items[seen - 1].moment;
	return history->items[seen - 1];
}

struct task_view timeline_view(struct timeline *timeline, uint32_t pid, uint32_t tid,
			       struct moment moment, uint64_t sequence)
{
	struct task_view view = { .until = { UINT64_MAX, UINT64_MAX } };
	LOCK_SCOPE(&timeline->mutex);

	view.kernel = look_back(&timeline->spaces, KERNEL_PID, moment, sequence, &view).space;
	if (pid != KERNEL_PID) // a task that is being reaped has this pid too
		view.user = look_back(&timeline->spaces, pid, moment, sequence, &view).space;
	view.process_name = look_back(&timeline->names, pid, moment, sequence, &view).name;
	view.thread_name = look_back(&timeline->names, tid, moment, sequence, &view).name;
	if (!pid && !tid && !view.thread_name)
		view.process_name = view.thread_name = "swapper";
	return view;
}
