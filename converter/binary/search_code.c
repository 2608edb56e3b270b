// Where a binary itself is sought.
#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/text.h"
#include "binary/id_tree.h"
#include "binary/search.h"
#include "binary/segments.h"

// Keeps the better of the candidate and the file that we have. Returns whether to stop searching.
static bool offer(struct search *search, struct elf_file *candidate)
{
	struct elf_file **best = &search->files.in_role[ROLE_CODE];
	if (!candidate)
		return false;

	bool is_whole = !candidate->is_debug_only && !candidate->damage;
	const char *outcome = search->id.size ? "build ID matches" : "no build ID was recorded";
	if (!is_whole)
		outcome =
			candidate->is_debug_only ? "a debug file, without code" : candidate->damage;
	search_note(search, candidate->path, outcome);
	if (is_whole || !*best || ((*best)->is_debug_only && !candidate->is_debug_only)) {
		elf_file_free(*best);
		*best = candidate;
	} else {
		elf_file_free(candidate);
	}
	return is_whole;
}

static bool try_path(struct search *search, const char *path)
{
	return offer(search, search_open(search, path, &search->id));
}

static bool offer_vdso(struct search *search, struct elf_file *candidate, bool is_32_bit)
{
	if (candidate && !search->id.size && (candidate->word_size == 4) != is_32_bit) {
		search_note(search, candidate->path, "is for tasks of another word size");
		elf_file_free(candidate);
		return false;
	}
	return offer(search, candidate);
}

// The vDSO is part of the kernel and has no file. Ours is the same only under the same kernel.
static bool try_vdso(struct search *search, bool is_32_bit)
{
	static const char *const names[] = { "[vdso32]", "[vdso]" };
	const char *symfs = search->options->symfs;
	struct elf_file *file = NULL;

	for (size_t i = is_32_bit ? 0 : 1; symfs && i < COUNT_OF(names); i++) {
		const char *path = SEARCH_PATH(search, "%s/%s", symfs, names[i]);
		if (offer_vdso(search, search_open(search, path, &search->id), is_32_bit))
			return true;
	}
	if (!search->is_host)
		return false;

	int result = host_open_vdso(&file);
	return offer_vdso(search, search_check(search, "[vdso]", result, file, &search->id),
			  is_32_bit);
}

// A recorded path is as the process saw it. While that runs, its root can be reached through /proc.
static bool try_container(struct search *search, const struct binary_request *request)
{
	if (!request->pid || !host_process_sees_other_file(request->pid, search->path) ||
	    (!search->id.size && !host_process_maps(request->pid, request->path)))
		return false;

	const char *root = SEARCH_PATH(search, PROCESS_ROOT_FORMAT, request->pid);
	if (!root || !try_path(search, SEARCH_PATH(search, "%s%s", root, search->path)))
		return false;
	search->root = root;
	return true;
}

// A process keeps its program after the file has been deleted or replaced.
static bool try_running_program(struct search *search, const struct binary_request *request)
{
	const char *path =
		request->pid ? SEARCH_PATH(search, "/proc/%" PRIu32 "/exe", request->pid) : NULL;
	struct stat status;

	if (!path || (!search->id.size && (stat(path, &status) || status.st_ino != request->inode)))
		return false;

	bool saw_mismatch = search->saw_mismatch; // it means nothing that this is another file
	bool found = try_path(search, path);
	search->saw_mismatch = saw_mismatch;
	return found;
}

// The kernel adds the suffix to the path of a file that was unlinked before its mapping was
// recorded. Only a build ID, or the user's symfs, can vouch for what has that name now.
static bool try_recorded_path(struct search *search, const struct binary_request *request)
{
	size_t length = strlen(request->path);
	bool is_deleted = text_ends_with(request->path, DELETED_SUFFIX);

	if (is_deleted)
		length -= strlen(DELETED_SUFFIX);
	search->path = arena_copy(&search->attempts->arena, request->path, length);
	if (!search->path)
		return false;
	if (is_deleted && !search->id.size && !search->options->symfs) {
		search_note(search, search->path, "had been deleted, so any file there is another");
		return try_path(search, request->path) || try_running_program(search, request);
	}
	return try_container(search, request) ||
	       try_path(search, SEARCH_PATH(search, "%s%s", search->root, request->path)) ||
	       (is_deleted &&
		try_path(search, SEARCH_PATH(search, "%s%s", search->root, search->path)));
}

static bool try_cache(struct search *search)
{
	const char *entry = search_id_path(search, search->options->buildid_dir, &search->id, "");
	AUTO(free) char *path = id_tree_cached_file(entry, search->files.is_vdso ? "vdso" : "elf");

	return path && try_path(search, SEARCH_PATH(search, "%s", path));
}

static bool try_debug_dirs(struct search *search)
{
	const char *folder;

	for (size_t i = 0; (folder = search_debug_dir(search, i)); i++) {
		if (try_path(search, search_id_path(search, folder, &search->id, "")))
			return true;
		if (search->path && i < search->options->debug_dir_count &&
		    try_path(search,
			     SEARCH_PATH(search, "%s/%s", folder, text_basename(search->path))))
			return true;
	}

	SCOPED(string_list_release)
	struct string_list paths = search_below_debug_dirs(search, &search->id);
	for (size_t i = 0; i < paths.count; i++)
		if (try_path(search, paths.items[i]))
			return true;
	return false;
}

// A copy is likelier the more of the recorded folders end its path, as in DIR/usr/lib/libc.so.6.
// Among equals, a binary beats its debug file.
static size_t rank_of(const struct elf_file *copy, const char *recorded)
{
	const char *left = text_basename(recorded), *right = text_basename(copy->path);
	size_t slashes = 0;

	while (left > recorded && right > copy->path && *--left == *--right)
		slashes += *left == '/';
	return 2 * MAX(slashes, 1) + !copy->is_debug_only;
}

static bool is_same_build(const struct elf_file *a, const struct elf_file *b)
{
	if (a->build_id.size)
		return build_id_matches(&a->build_id, &b->build_id);
	return a->bytes.size == b->bytes.size &&
	       !memcmp(a->bytes.data, b->bytes.data, a->bytes.size);
}

static struct elf_file *open_namesake(struct search *search, const struct binary_request *request,
				      const char *path)
{
	AUTO(elf_file_free) struct elf_file *file = search_open(search, path, &search->id);

	if (!file || load_segments_explain(file, (struct file_off){ request->mapped_offset },
					   request->mapped_size))
		return TAKE(file);
	search_note(search, path, "has no segment of the size that was mapped");
	return NULL;
}

// Without a build ID, the user's copy is known only by its name and the size of its segment. So if
// two builds are equally likely, neither is taken.
static struct elf_file *find_namesake(struct search *search, const struct binary_request *request)
{
	SCOPED(string_list_release)
	struct string_list paths = search_below_debug_dirs(search, &search->id);
	AUTO(elf_file_free) struct elf_file *best = NULL;
	const char *rival = NULL;

	for (size_t i = 0, best_rank = 0; i < paths.count; i++) {
		AUTO(elf_file_free)
		struct elf_file *copy = open_namesake(search, request, paths.items[i]);
		const size_t rank = copy ? rank_of(copy, search->path) : 0;

		if (rank > best_rank) {
			elf_file_free(best);
			best = TAKE(copy);
			best_rank = rank;
			rival = NULL;
		} else if (copy && rank == best_rank && !is_same_build(copy, best)) {
			rival = paths.items[i];
		}
	}
	if (rival)
		search_note(search, rival, "is one of several builds with the name");
	return rival ? NULL : TAKE(best);
}

// Whether the file at the recorded path is the user's choice, or has been there since the
// recording.
static bool is_vouched_for(const struct search *search, const struct elf_file *file)
{
	return search->options->symfs ||
	       (search->is_host &&
		(!search->end_time ||
		 nanoseconds_of(file->mapping.status.st_ctim) <= search->end_time));
}

// Another machine, or this one later, may have another build at the recorded path.
static void prefer_namesake(struct search *search, const struct binary_request *request)
{
	struct elf_file **code = &search->files.in_role[ROLE_CODE];
	if (*code && is_vouched_for(search, *code))
		return;

	AUTO(elf_file_free) struct elf_file *copy = find_namesake(search, request);
	if (!copy || (*code && is_same_build(copy, *code)))
		return;
	if (*code && copy->is_debug_only && debug_link_leads_to(&(*code)->debug_link, copy))
		return;
	if (*code)
		search_note(search, (*code)->path, "gives way to the copy in a debug folder");
	elf_file_free(TAKE(*code));
	offer(search, TAKE(copy));
}

static bool try_by_name(struct search *search, const struct binary_request *request)
{
	if (request->is_explicit) {
		search->path = request->path;
		return try_path(search, request->path);
	}
	if (search->files.is_vdso)
		return try_vdso(search, request->is_32_bit);
	return *request->path == '/' && try_recorded_path(search, request);
}

void search_for_code(struct search *search, const struct binary_request *request)
{
	search->files.is_vdso = text_starts_with(request->path, "[vdso");

	const bool is_found = try_by_name(search, request);
	if (request->is_explicit)
		return;
	if (!search->id.size)
		prefer_namesake(search, request);
	else if (!is_found && !try_cache(search) && !try_debug_dirs(search) &&
		 !try_running_program(search, request))
		try_path(search, search_download(search, DEBUGINFOD_EXECUTABLE, &search->id));
}

bool search_finds_successor(struct search *search)
{
	const struct elf_file *code = search->files.in_role[ROLE_CODE];
	const char *root = search_root(search->options);
	const char *path =
		code && search->path ? SEARCH_PATH(search, "%s%s", root, search->path) : NULL;
	AUTO(elf_file_free) struct elf_file *there = NULL;

	return path && strcmp(path, code->path) != 0 && !elf_file_open(path, &there) &&
	       !is_same_build(there, code);
}
