#include "binary/store.h"

#include <inttypes.h>

#include "base/interner.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/files.h"
#include "binary/id_tree.h"

struct stored_binary {
	struct binary *binary;
	size_t holders;
	size_t idle_size;		     // what it added to the store's when it was released
	struct stored_binary *older, *newer; // among the idle ones
};

struct attached {
	const struct store_attachment *kind;
	void *object;
};

struct binary_store {
	struct search_options search;
	char *default_cache;
	const struct plugin_set *plugins;
	size_t memory_budget;

	pthread_mutex_t mutex;			    // guards the rest
	INTERNER_OF(struct stored_binary) binaries; // by what identify() returns
	size_t freed;				    // of those
	struct stored_binary idle; // the head of a ring, whose `newer` is the oldest
	size_t idle_size;
	struct {
		struct attached *items;
		size_t count, capacity;
	} attachments;
};

struct error *binary_store_new(const struct search_options *search,
			       const struct plugin_set *plugins, size_t memory_budget,
			       struct binary_store **ret)
{
	AUTO(free) struct binary_store *store = memory_new(1, sizeof(*store));
	if (!store)
		return error_no_memory();

	const char *home = getenv("HOME");
	store->search = *search;
	if (!search->buildid_dir && !search->symfs && home && *home) {
		store->search.buildid_dir = store->default_cache = memory_format("%s/.debug", home);
		if (!store->default_cache)
			return error_no_memory();
	}
	store->plugins = plugins;
	store->memory_budget = memory_budget;
	store->binaries.table.can_drop = true;
	store->idle.older = store->idle.newer = &store->idle;
	pthread_mutex_init(&store->mutex, NULL);
	*ret = TAKE(store);
	return NULL;
}

void binary_store_free(struct binary_store *store)
{
	if (!store)
		return;
	for (size_t i = 0; i < store->binaries.count; i++)
		binary_free(INTERNER_AT(&store->binaries, i)->binary);
	interner_release(&store->binaries.table);
	for (size_t i = 0; i < store->attachments.count; i++)
		store->attachments.items[i].kind->destroy(store->attachments.items[i].object);
	free(store->attachments.items);
	pthread_mutex_destroy(&store->mutex);
	free(store->default_cache);
	free(store);
}

const struct search_options *binary_store_search(const struct binary_store *store)
{
	return &store->search;
}

void *binary_store_attach(struct binary_store *store, const struct store_attachment *kind)
{
	LOCK_SCOPE(&store->mutex);

	for (size_t i = 0; i < store->attachments.count; i++)
		if (store->attachments.items[i].kind == kind)
			return store->attachments.items[i].object;

	void *object = kind->create();
	if (object && !ARRAY_PUSH(&store->attachments, (struct attached){ kind, object }))
		kind->destroy(TAKE(object));
	return object;
}

char *binary_store_cache_entry(const struct binary_store *store, const struct build_id *id)
{
	if (!store->search.buildid_dir || !id->size)
		return NULL;

	AUTO(free) char *path = id_tree_path(store->search.buildid_dir, id, "");
	struct stat status;
	return path && !stat(path, &status) ? TAKE(path) : NULL;
}

// Split DWARF is sought beside a file, so its folder matters, but not how that is spelled.
static const char *identify_place(const char *path, struct arena *arena)
{
	const char *name = text_basename(path);
	const char *folder = arena_copy(arena, path, (size_t)(name - path));
	struct stat status;

	if (!folder || stat(folder, &status))
		return folder ? path : NULL;
	return arena_format(arena, "%jx %jx %s", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
			    name);
}

// A binary is shared only between recordings that found the same files for it, unchanged, so that
// no recording's profile depends on the others in its batch.
static const char *identify(const struct binary_files *files, struct arena *arena)
{
	const char *text = files->is_vdso ? "vdso" : "file";

	for (size_t role = 0; text && role < ROLE_COUNT; role++) {
		const struct elf_file *file = files->in_role[role];
		if (!file)
			continue;

		const struct stat *status = &file->mapping.status;
		const char *place = identify_place(file->path, arena);
		if (!place)
			return NULL;
		text = arena_format(arena, "%s %zu %jx %jx %jx %jx.%lx %zu:%s", text, role,
				    (uintmax_t)status->st_dev, (uintmax_t)status->st_ino,
				    (uintmax_t)status->st_size, (uintmax_t)status->st_mtim.tv_sec,
				    status->st_mtim.tv_nsec, strlen(place), place);
	}
	return text;
}

static void leave_idle(struct binary_store *store, struct stored_binary *stored)
{
	stored->older->newer = stored->newer;
	stored->newer->older = stored->older;
	store->idle_size -= stored->idle_size;
}

struct stored_binary *binary_store_hold(struct binary_store *store, struct binary_files *files,
					struct binary **ret)
{
	SCOPED(arena_release) struct arena arena = { 0 };
	const char *key = identify(files, &arena);
	if (!key)
		return NULL;

	LOCK_SCOPE(&store->mutex);
	struct stored_binary *stored = INTERNER_ADD_BYTES(&store->binaries, key, strlen(key), NULL);
	if (!stored)
		return NULL;
	if (!stored->binary)
		stored->binary = binary_new(files, store->plugins);
	else if (!stored->holders)
		leave_idle(store, stored);
	if (!stored->binary)
		return NULL;
	stored->holders++;
	*ret = stored->binary;
	return stored;
}

// Entries without a binary go once they are half of the table, as on a server that builds programs.
static void discard(struct binary_store *store, struct stored_binary *stored)
{
	binary_free(TAKE(stored->binary));
	if (++store->freed <= store->binaries.count / 2)
		return;
	for (size_t i = 0; i < store->binaries.count; i++) {
		if (!INTERNER_AT(&store->binaries, i)->binary)
			interner_drop(&store->binaries.table, i);
	}
	interner_compact(&store->binaries.table);
	store->freed = 0;
}

void binary_store_release(struct binary_store *store, struct stored_binary *held)
{
	LOCK_SCOPE(&store->mutex);

	if (--held->holders)
		return;
	if (binary_changed_file(held->binary)) { // what was read from it cannot be trusted
		discard(store, held);
		return;
	}
	held->idle_size = binary_memory(held->binary);
	held->older = store->idle.older;
	held->newer = &store->idle;
	held->older->newer = held->newer->older = held;
	store->idle_size += held->idle_size;
	while (store->idle_size > store->memory_budget) {
		struct stored_binary *oldest = store->idle.newer;
		leave_idle(store, oldest);
		discard(store, oldest);
	}
}
