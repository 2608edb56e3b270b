#include "loader/plugins.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "base/string_list.h"
#include "base/text.h"
#include "loader/descriptor.h"
#include "loader/shared_object.h"

enum {
	MAX_ARCHITECTURES_PER_PLUGIN = 64
};

struct plugin_set {
	struct {
		struct plugin_entry *items;
		size_t count, capacity;
	} entries;
	struct {
		void **items;
		size_t count, capacity;
	} handles;
	struct string_list folders;
	struct string_list refusals;
	struct arena arena;
};

// `text` is NULL if making it ran out of memory.
static struct error *add_text(struct string_list *list, const char *text)
{
	return text && ARRAY_PUSH(list, text) ? NULL : error_no_memory();
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// The first entry that stands for every binary of a machine and class whose e_flags, under `mask`,
// are `flags`.
static const struct plugin_entry *find_entry(const struct plugin_set *plugins, unsigned elf_machine,
					     unsigned word_size, uint32_t mask, uint32_t flags)
{
	for (size_t i = 0; i < plugins->entries.count; i++) {
		const struct plugin_entry *entry = &plugins->entries.items[i];
		const struct p2p_arch *arch = &entry->arch;

		if (arch->elf_machine == elf_machine && arch->word_size == word_size &&
		    !(arch->elf_flags_mask & ~mask) &&
		    (flags & arch->elf_flags_mask) == arch->elf_flags)
			return entry;
	}
	return NULL;
}

static struct error *add_entries(struct plugin_set *plugins, void *handle, const char *path)
{
	__typeof__(p2p_plugin_v1) *describe = dlsym(handle, "p2p_plugin_v1");

	if (!describe)
		return error_new("it does not export p2p_plugin_v1");
	for (uint32_t i = 0;; i++) {
		const struct p2p_arch *offered = describe(i);
		struct plugin_entry entry = { .path = path };

		if (!offered)
			return i ? NULL : error_new("it describes no architecture");
		if (i == MAX_ARCHITECTURES_PER_PLUGIN)
			return error_new("p2p_plugin_v1 gives more than %d architectures: it must "
					 "return NULL after the last",
					 MAX_ARCHITECTURES_PER_PLUGIN);
		TRY(descriptor_import(offered, &entry.arch));

		const struct plugin_entry *earlier =
			find_entry(plugins, entry.arch.elf_machine, entry.arch.word_size,
				   entry.arch.elf_flags_mask, entry.arch.elf_flags);
		entry.replaced_by = earlier ? earlier->path : NULL;
		if (!ARRAY_PUSH(&plugins->entries, entry))
			return error_no_memory();
	}
}

// Adds all of a file's architectures or none. `path` must live as long as the set.
static struct error *load_file(struct plugin_set *plugins, const char *path)
{
	AUTO(shared_object_close) void *handle = NULL;
	size_t entries_before = plugins->entries.count;

	if (!ARRAY_RESERVE(&plugins->handles, plugins->handles.count + 1))
		return error_no_memory();
	TRY(shared_object_open(path, &handle));
	for (size_t i = 0; i < plugins->handles.count; i++)
		if (plugins->handles.items[i] == handle)
			return NULL; // the same file by another path

	struct error *err = add_entries(plugins, handle, path);
	if (err)
		plugins->entries.count = entries_before;
	else
		plugins->handles.items[plugins->handles.count++] = TAKE(handle);
	return err;
}

static struct error *refuse(struct plugin_set *plugins, const char *path, const char *reason)
{
	return add_text(&plugins->refusals, arena_format(&plugins->arena, "%s: %s", path, reason));
}

// Going on without a sound plugin would give a poorer profile.
static struct error *refuse_unless_short(struct plugin_set *plugins, const char *path,
					 const char *reason, struct shortage_mark mark)
{
	struct error *err = shortage_check(mark);

	return err ? error_wrap(err, "loading %s", path) : refuse(plugins, path, reason);
}

static struct error *load_or_refuse(struct plugin_set *plugins, const char *path)
{
	struct shortage_mark mark = shortage_mark();
	AUTO(error_free) struct error *err = load_file(plugins, path);

	if (!err)
		return NULL;
	return refuse_unless_short(plugins, path, error_message(err), mark);
}

DEFINE_AUTO(closedir, DIR)

static struct error *load_folder(struct plugin_set *plugins, const char *folder)
{
	TRY(add_text(&plugins->folders, arena_strdup(&plugins->arena, folder)));

	struct shortage_mark mark = shortage_mark();
	AUTO(closedir) DIR *listing = opendir(folder);
	if (!listing)
		return refuse_unless_short(plugins, folder, strerror(shortage_note(errno)), mark);

	SCOPED(string_list_release) struct string_list paths = { 0 };
	for (const struct dirent *file; (file = readdir(listing));)
		if (file->d_name[0] != '.' && text_ends_with(file->d_name, ".so"))
			TRY(add_text(&paths,
				     arena_format(&plugins->arena, "%s/%s", folder, file->d_name)));
	array_sort(paths.items, paths.count, sizeof(*paths.items), compare_texts);
	for (size_t i = 0; i < paths.count; i++)
		TRY(load_or_refuse(plugins, paths.items[i]));
	return NULL;
}

// Unlike in PATH, an empty element does not stand for the working directory.
static struct error *load_from_environment(struct plugin_set *plugins)
{
	const char *variable = secure_getenv("PERF2PPROF_PLUGIN_PATH");
	char *rest = arena_strdup(&plugins->arena, variable ? variable : "");

	if (!rest)
		return error_no_memory();
	for (const char *folder; (folder = strsep(&rest, ":"));)
		if (folder[0])
			TRY(load_folder(plugins, folder));
	return NULL;
}

static const char own_link[] = "/proc/self/exe";

// It is found from where the program is, so an installed tree can be moved.
bool plugin_own_folder(char folder[PATH_MAX])
{
	static const char rest[] = "/" PLUGINS_IN_PREFIX;
	ssize_t length = readlink(own_link, folder, PATH_MAX - sizeof(rest));

	if (length < 0)
		return false;
	folder[length] = '\0';

	// The link holds no symbolic links, so "FOLDER/.." can be shortened.
	for (int level = 0; level < 2; level++) {
		char *slash = strrchr(folder, '/');

		if (slash)
			*slash = '\0';
	}
	memcpy(folder + strlen(folder), rest, sizeof(rest));
	return true;
}

static struct error *load_beside_program(struct plugin_set *plugins)
{
	char own[PATH_MAX];

	if (!plugin_own_folder(own))
		return refuse(plugins, own_link, strerror(errno));

	const char *folder = arena_strdup(&plugins->arena, own);
	return folder ? load_folder(plugins, folder) : error_no_memory();
}

struct error *plugin_set_load(const char *const *folders, size_t folder_count,
			      struct plugin_set **ret)
{
	AUTO(plugin_set_free) struct plugin_set *plugins = memory_new(1, sizeof(*plugins));

	if (!plugins)
		return error_no_memory();
	for (size_t i = 0; i < folder_count; i++)
		TRY(load_folder(plugins, folders[i]));
	TRY(load_from_environment(plugins));
	TRY(load_beside_program(plugins));
	*ret = TAKE(plugins);
	return NULL;
}

struct error *plugin_set_load_file(const char *path, struct plugin_set **ret)
{
	AUTO(plugin_set_free) struct plugin_set *plugins = memory_new(1, sizeof(*plugins));

	if (!plugins)
		return error_no_memory();

	const char *own =
		arena_format(&plugins->arena, "%s%s", strchr(path, '/') ? "" : "./", path);
	if (!own)
		return error_no_memory();

	struct error *err = load_file(plugins, own);
	if (err)
		return error_wrap(err, "%s", path);
	*ret = TAKE(plugins);
	return NULL;
}

void plugin_set_free(struct plugin_set *plugins)
{
	if (!plugins)
		return;
	for (size_t i = 0; i < plugins->handles.count; i++)
		shared_object_close(plugins->handles.items[i]);
	free(plugins->handles.items);
	free(plugins->entries.items);
	string_list_release(&plugins->folders);
	string_list_release(&plugins->refusals);
	arena_release(&plugins->arena);
	free(plugins);
}

const struct plugin_entry *plugin_set_entry(const struct plugin_set *plugins, size_t index)
{
	return index < plugins->entries.count ? &plugins->entries.items[index] : NULL;
}

const char *plugin_set_folder(const struct plugin_set *plugins, size_t index)
{
	return index < plugins->folders.count ? plugins->folders.items[index] : NULL;
}

const char *plugin_set_refusal(const struct plugin_set *plugins, size_t index)
{
	return index < plugins->refusals.count ? plugins->refusals.items[index] : NULL;
}

const struct p2p_arch *plugin_set_for_machine(const struct plugin_set *plugins, const char *machine,
					      unsigned word_size)
{
	for (size_t i = 0; i < plugins->entries.count; i++) {
		const struct plugin_entry *entry = &plugins->entries.items[i];

		if (!entry->replaced_by && entry->arch.word_size == word_size &&
		    entry->arch.slot_size == word_size && descriptor_runs_on(&entry->arch, machine))
			return &entry->arch;
	}
	return NULL;
}

size_t plugin_set_count_for_machine(const struct plugin_set *plugins, const char *machine)
{
	size_t count = 0;

	for (size_t i = 0; i < plugins->entries.count; i++) {
		const struct plugin_entry *entry = &plugins->entries.items[i];

		count += !entry->replaced_by && descriptor_runs_on(&entry->arch, machine);
	}
	return count;
}

const struct p2p_arch *plugin_set_for_elf(const struct plugin_set *plugins, unsigned elf_machine,
					  unsigned word_size, uint32_t elf_flags)
{
	const struct plugin_entry *entry =
		find_entry(plugins, elf_machine, word_size, UINT32_MAX, elf_flags);

	return entry ? &entry->arch : NULL;
}
