// The binaries of a whole run, shared by its processes and recordings.
#pragma once

#include "base/error.h"
#include "binary/binary.h"
#include "loader/plugins.h"

// Where files are sought. Strings are borrowed, and NULL where the user gave none.
struct search_options {
	const char *symfs;
	const char *buildid_dir; // default: ~/.debug, unless there is a symfs
	const char *const *debug_dirs;
	size_t debug_dir_count;
	bool debuginfod;
};

// What recorded paths are taken to be under.
static inline const char *search_root(const struct search_options *search)
{
	return search->symfs ? search->symfs : "";
}

struct binary_store;

// Binaries that no finder holds are dropped, least recently used first, beyond `memory_budget`.
MUST_USE struct error *binary_store_new(const struct search_options *search,
					const struct plugin_set *plugins, size_t memory_budget,
					struct binary_store **ret);
void binary_store_free(struct binary_store *store);
DEFINE_AUTO(binary_store_free, struct binary_store)
// Its `buildid_dir` has the default filled in, and is NULL if there is no cache.
const struct search_options *binary_store_search(const struct binary_store *store);

// The entry in perf's build-ID cache for a recorded ID, for id_tree_cached_file(). NULL if there is
// none. Release it with free().
char *binary_store_cache_entry(const struct binary_store *store, const struct build_id *id);

// What a higher layer keeps for the whole run. Define each as a static constant.
struct store_attachment {
	void *(*create)(void);
	void (*destroy)(void *attached);
};

// Calls `create` once, however many threads ask. NULL, for lack of memory, is not remembered.
void *binary_store_attach(struct binary_store *store, const struct store_attachment *kind);

// For the finder. Returns the binary made of these very files, which is held until it is released.
// `files` is left empty or untouched. NULL when memory ran out.
struct binary_files;
struct stored_binary *binary_store_hold(struct binary_store *store, struct binary_files *files,
					struct binary **ret);
void binary_store_release(struct binary_store *store, struct stored_binary *held);
