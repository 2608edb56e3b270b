#include "binary/debug_dirs.h"

#include <errno.h>
#include <fts.h>

#include "base/arithmetic.h"
#include "base/lock.h"
#include "base/shortage.h"
#include "base/text.h"
#include "binary/elf_file.h"

DEFINE_AUTO(fts_close, FTS)

enum {
	LEAST_SECONDS_BETWEEN_WALKS = 60,
	REST_PER_WALK = 100, // so that walking takes at most a hundredth of a long run
};

struct listed_file {
	const char *path;
	struct build_id id;
};

struct listing {
	pthread_mutex_t mutex;
	struct {
		struct listed_file *items;
		size_t count, capacity;
	} files;
	struct arena paths;
	const char *unfinished_folder;
	int64_t expiry; // 0 before the first whole walk
};

static void *listing_new(void)
{
	struct listing *listing = memory_new(1, sizeof(*listing));

	if (listing)
		pthread_mutex_init(&listing->mutex, NULL);
	return listing;
}

static void listing_free(void *attached)
{
	struct listing *listing = attached;

	pthread_mutex_destroy(&listing->mutex);
	free(listing->files.items);
	arena_release(&listing->paths);
	free(listing);
}

static void list_file(struct listing *listing, const char *path)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	if (elf_file_open(path, &file) || (file->type == ET_REL && !file->build_id.size))
		return;

	struct listed_file listed = { arena_strdup(&listing->paths, path), file->build_id };
	if (listed.path)
		(void)ARRAY_PUSH(&listing->files, listed);
}

static int files_first(const FTSENT **left, const FTSENT **right)
{
	RETURN_IF_ORDERED(COMPARE((*left)->fts_info == FTS_D, (*right)->fts_info == FTS_D));
	return strcmp((*left)->fts_name, (*right)->fts_name);
}

// Links to files are followed. Links to folders are not, since they can lead anywhere.
static void list_folder(struct listing *listing, const char *folder)
{
	char *roots[] = { (char *)folder, NULL };
	AUTO(fts_close)
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, files_first);
	const FTSENT *entry;

	for (size_t count = 0; walk && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_DP && count++ > MAX_DEBUG_DIR_ENTRIES) {
			listing->unfinished_folder = folder;
			return;
		}
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			list_file(listing, entry->fts_path);
		else
			shortage_note(entry->fts_errno);
	}
	shortage_note(errno); // which fts_read() clears at the end
}

static void list_again(struct listing *listing, const struct search_options *options)
{
	const struct shortage_mark mark = shortage_mark();
	const int64_t start = nanoseconds_now();

	listing->files.count = 0;
	listing->unfinished_folder = NULL;
	arena_release(&listing->paths);
	for (size_t i = 0; i < options->debug_dir_count; i++)
		list_folder(listing, options->debug_dirs[i]);

	const int64_t end = nanoseconds_now();
	const int64_t rest = MAX(LEAST_SECONDS_BETWEEN_WALKS * NANOSECONDS_PER_SECOND,
				 REST_PER_WALK * (end - start));
	listing->expiry = shortage_since(mark) ? 0 : end + rest;
}

static bool fits(const struct listed_file *file, struct debug_dir_query query)
{
	if (query.id->size)
		return build_id_matches(query.id, &file->id);

	const char *name = text_basename(file->path);
	if (!text_starts_with(name, query.name))
		return false;
	name += strlen(query.name);
	return !*name || !strcmp(name, ".debug");
}

const char *debug_dirs_find(struct binary_store *store, struct debug_dir_query query,
			    struct arena *arena, struct string_list *ret)
{
	static const struct store_attachment kind = { listing_new, listing_free };
	const struct search_options *options = binary_store_search(store);
	struct listing *listing =
		options->debug_dir_count ? binary_store_attach(store, &kind) : NULL;
	if (!listing)
		return NULL;

	LOCK_SCOPE(&listing->mutex);
	if (nanoseconds_now() >= listing->expiry)
		list_again(listing, options);
	for (size_t i = 0; i < listing->files.count; i++) {
		const struct listed_file *file = &listing->files.items[i];
		const char *path = fits(file, query) ? arena_strdup(arena, file->path) : NULL;
		if (path)
			(void)ARRAY_PUSH(ret, path);
	}
	return listing->unfinished_folder;
}
