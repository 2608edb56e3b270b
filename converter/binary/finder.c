#include "binary/finder.h"

#include <inttypes.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/search.h"

static const struct warning_kind missing_split_file = {
	.name = "missing_dwo_file",
	.cause = "inline frames are missing for lack of split DWARF",
	.remedy = "put the .dwo files, or a .dwp, beside the binary or in a --debug-dir",
};

struct found {
	struct binary_match match;
	pthread_mutex_t mutex; // held during the search
	bool is_done;
	bool is_of_mapping; // the kernel's files are not, and are held to the end
	bool is_kept;
	struct stored_binary *held;
	struct attempts attempts;
};

struct binary_finder {
	struct binary_store *store;
	struct warnings *warnings;
	bool is_host;
	int64_t end_time;

	pthread_mutex_t mutex;
	INTERNER_OF(struct found) requests; // by what describe() returns
};

struct error *binary_finder_new(struct binary_store *store, const struct recorded_machine *machine,
				struct warnings *warnings, struct binary_finder **ret)
{
	struct binary_finder *finder = memory_new(1, sizeof(*finder));
	if (!finder)
		return error_no_memory();

	finder->store = store;
	finder->warnings = warnings;
	finder->is_host = !binary_store_search(store)->symfs && recorded_machine_is_host(machine);
	finder->end_time = machine->end_time;
	finder->requests.table.can_drop = true;
	pthread_mutex_init(&finder->mutex, NULL);
	*ret = finder;
	return NULL;
}

static void found_release(struct binary_finder *finder, struct found *found)
{
	if (found->held)
		binary_store_release(finder->store, found->held);
	attempts_release(&found->attempts);
	pthread_mutex_destroy(&found->mutex);
}

void binary_finder_free(struct binary_finder *finder)
{
	if (!finder)
		return;
	for (size_t i = 0; i < finder->requests.count; i++)
		found_release(finder, INTERNER_AT(&finder->requests, i));
	interner_release(&finder->requests.table);
	pthread_mutex_destroy(&finder->mutex);
	free(finder);
}

bool binary_finder_is_host(const struct binary_finder *finder)
{
	return finder->is_host;
}

bool binary_finder_may_be_running(const struct binary_finder *finder, uint32_t pid)
{
	return finder->is_host && pid && host_process_predates(pid, finder->end_time);
}

void binary_request_identify(struct binary_request *request, const struct listed_id *listed)
{
	bool is_file = *request->path == '/'; // the vDSO's name stands for one thing only

	request->listed = is_file ? listed : NULL;
	request->build_id =
		listed && (listed->count == 1 || !is_file) ? listed->id : (struct build_id){ 0 };
}

static struct search search_begin(const struct binary_finder *finder, struct attempts *attempts)
{
	const struct search_options *options = binary_store_search(finder->store);

	return (struct search){
		.store = finder->store,
		.options = options,
		.warnings = finder->warnings,
		.attempts = attempts,
		.is_host = finder->is_host,
		.end_time = finder->end_time,
		.root = search_root(options),
	};
}

static enum binary_status status_of_failure(const struct search *search)
{
	if (search->saw_mismatch)
		return BINARY_MISMATCH;
	return search->damage ? BINARY_DAMAGED : BINARY_MISSING;
}

static void search_for(struct binary_finder *finder, struct binary_request request,
		       struct found *found)
{
	struct search search = search_begin(finder, &found->attempts);

	if (!binary_finder_may_be_running(finder, request.pid))
		request.pid = 0;

	enum build_choice choice = search_choose_build(&search, &request);
	if (choice == BUILD_AMBIGUOUS || choice == BUILD_NOT_FOUND) {
		found->match.status = choice == BUILD_AMBIGUOUS ? BINARY_AMBIGUOUS : BINARY_MISSING;
		return;
	}

	const bool has_id = search.id.size;
	search_for_code(&search, &request);
	found->match.status = status_of_failure(&search);
	found->match.is_singled_out = choice == BUILD_CERTAIN;
	if (search.files.in_role[ROLE_CODE] || !request.is_explicit)
		search_for_debug_files(&search);
	if (search.files.in_role[ROLE_CODE])
		found->match.path =
			SEARCH_PATH(&search, "%s", search.files.in_role[ROLE_CODE]->path);
	found->match.is_superseded = search_finds_successor(&search);
	if (found->match.path)
		found->held = binary_store_hold(finder->store, &search.files, &found->match.binary);
	if (found->held)
		found->match.status = has_id ? BINARY_VERIFIED : BINARY_UNVERIFIED;
	binary_files_release(&search.files);
}

static char *describe(const struct binary_request *request)
{
	char id[BUILD_ID_TEXT_SIZE];

	return memory_format("%d%d %" PRIx32 " %" PRIx64 " %" PRIx64 " %" PRIx64 " %p %s %s",
			     request->is_32_bit, request->is_explicit, request->pid, request->inode,
			     request->mapped_offset, request->mapped_size,
			     (const void *)request->listed, build_id_format(&request->build_id, id),
			     request->path);
}

static struct found *entry_for(struct binary_finder *finder, const char *key)
{
	LOCK_SCOPE(&finder->mutex);
	bool added;
	struct found *found = INTERNER_ADD_BYTES(&finder->requests, key, strlen(key), &added);

	if (found && added)
		pthread_mutex_init(&found->mutex, NULL);
	return found;
}

const struct binary_match *binary_finder_find(struct binary_finder *finder,
					      const struct binary_request *request)
{
	AUTO(free) char *key = describe(request);
	struct found *found = key ? entry_for(finder, key) : NULL;
	if (!found)
		return NULL;

	LOCK_SCOPE(&found->mutex);
	if (!found->is_done)
		search_for(finder, *request, found);
	found->is_done = true;
	found->is_of_mapping = request->mapped_size;
	return &found->match;
}

const char *binary_match_attempt(const struct binary_match *match, size_t index)
{
	const struct attempts *attempts = &CONTAINER_OF(match, struct found, match)->attempts;

	return index < attempts->lines.count ? attempts->lines.items[index] : NULL;
}

bool binary_match_keep(const struct binary_match *match)
{
	struct found *found = CONTAINER_OF(match, struct found, match);

	found->is_kept = found->is_kept || !found->held || !binary_changed_file(match->binary);
	return found->is_kept;
}

bool binary_finder_sweep(struct binary_finder *finder)
{
	bool has_let_go = false;

	for (size_t i = 0; i < finder->requests.count; i++) {
		struct found *found = INTERNER_AT(&finder->requests, i);
		if (found->is_kept || !found->is_of_mapping) {
			found->is_kept = false;
			continue;
		}
		has_let_go |= found->held != NULL;
		found_release(finder, found);
		interner_drop(&finder->requests.table, i);
	}
	interner_compact(&finder->requests.table);
	return has_let_go;
}

struct error *binary_finder_check(struct binary_finder *finder)
{
	LOCK_SCOPE(&finder->mutex);

	for (size_t i = 0; i < finder->requests.count; i++) {
		const struct found *found = INTERNER_AT(&finder->requests, i);
		const char *path = found->held ? binary_changed_file(found->match.binary) : NULL;
		if (path)
			return error_new("%s changed while it was being read", path);
	}
	return NULL;
}

// Where the compiler wrote it, then beside the binary, then in the user's folders.
static bool split_path(struct search *search, const struct binary *bin, const char *written,
		       const char *name, size_t index, const char **ret)
{
	const char *folder = search_folder(search, binary_info(bin)->path);
	size_t place = (index - 1) / 2;

	if (index == 0) {
		*ret = *written == '/' ? SEARCH_PATH(search, "%s%s", search->root, written) : NULL;
		return true;
	}
	if (place > search->options->debug_dir_count)
		return false;
	if (place)
		folder = search->options->debug_dirs[place - 1];
	*ret = folder ? SEARCH_PATH(search, "%s/%s", folder, index % 2 ? name : text_basename(name))
		      : NULL;
	return true;
}

struct elf_file *binary_finder_open_split(struct binary_finder *finder, const struct binary *bin,
					  const char *folder, const char *name,
					  bool (*accept)(struct elf_file *file, void *context),
					  void *context)
{
	static const struct build_id no_id;
	SCOPED(attempts_release) struct attempts attempts = { 0 };
	struct search search = search_begin(finder, &attempts);
	const char *written = *name == '/' ? name : SEARCH_PATH(&search, "%s/%s", folder, name);
	struct elf_file *file = NULL;
	const char *path, *problem = "not found";

	for (size_t i = 0; written && !file && split_path(&search, bin, written, name, i, &path);
	     i++) {
		file = search_open(&search, path, &no_id);
		if (file && !accept(file, context)) {
			problem = "from another build, or damaged";
			elf_file_free(TAKE(file));
		}
	}
	if (written && !file)
		warnings_add(finder->warnings, &missing_split_file, "%s (%s)", written,
			     search.damage ? search.damage : problem);
	binary_files_release(&search.files);
	return file;
}

void binary_finder_warn_damaged(struct binary_finder *finder, const char *path, const char *fault)
{
	search_warn_damaged(finder->warnings, path, fault);
}
