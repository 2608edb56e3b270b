#include "binary/search.h"

#include <errno.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/debug_dirs.h"
#include "binary/id_tree.h"
#include "binary/packed_elf.h"
#include "binary/unsupported.h"
#include "binary/zip.h"

static const struct warning_kind damaged_file = {
	.name = "damaged_binary",
	.cause = "names, lines or callers may be missing because a file is damaged",
	.remedy = "restore it, or pass --debug-dir with a sound copy",
};

static const struct warning_kind unsupported_file = {
	.name = "unsupported_binary",
	.cause = "names, lines or callers may be missing because part of a file is not supported",
};

static const struct warning_kind download_failed = {
	.name = "debuginfod_failed",
	.cause = "debuginfod did not supply",
	.remedy = "check DEBUGINFOD_URLS",
};

static const struct warning_kind large_debug_dir = {
	.name = "large_debug_dir",
	.cause = "debug folders not searched to their end, for their size",
	.remedy = "pass --debug-dir the folder within that has the files",
	.is_advice = true,
};

void attempts_release(struct attempts *attempts)
{
	string_list_release(&attempts->lines);
	arena_release(&attempts->arena);
}

const char *search_id_path(struct search *search, const char *root, const struct build_id *id,
			   const char *suffix)
{
	AUTO(free) char *path = root && id->size ? id_tree_path(root, id, suffix) : NULL;

	return path ? arena_strdup(&search->attempts->arena, path) : NULL;
}

const char *search_folder(struct search *search, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? arena_copy(&search->attempts->arena, path, (size_t)(slash - path)) : ".";
}

const char *search_debug_dir(struct search *search, size_t index)
{
	const struct search_options *options = search->options;

	if (index < options->debug_dir_count)
		return options->debug_dirs[index];
	index -= options->debug_dir_count;
	if (index == 0)
		return SEARCH_PATH(search, "%s/usr/lib/debug", search->root);
	// The host may have debug files for what runs in a container.
	return index == 1 && *search->root && !options->symfs ? "/usr/lib/debug" : NULL;
}

struct string_list search_below_debug_dirs(struct search *search, const struct build_id *id)
{
	struct debug_dir_query query = { id, search->path ? text_basename(search->path) : NULL };
	struct string_list paths = { 0 };
	if (!id->size && !query.name)
		return paths;

	const char *unfinished =
		debug_dirs_find(search->store, query, &search->attempts->arena, &paths);
	if (unfinished && !paths.count)
		warnings_add(search->warnings, &large_debug_dir, "%s (over %d entries)", unfinished,
			     MAX_DEBUG_DIR_ENTRIES);
	for (size_t i = 0; !paths.count && i < search->options->debug_dir_count; i++)
		search_note(search, search->options->debug_dirs[i],
			    id->size ? "nothing below has the build ID"
				     : "nothing below has the name");
	return paths;
}

void search_note(struct search *search, const char *path, const char *outcome)
{
	const char *line = SEARCH_PATH(search, "%s: %s", path, outcome);
	struct string_list *lines = &search->attempts->lines;

	if (line && !string_list_holds(lines, line))
		(void)ARRAY_PUSH(lines, line);
}

void search_warn_damaged(struct warnings *warnings, const char *path, const char *fault)
{
	warnings_add(warnings, fault_is_unsupported(fault) ? &unsupported_file : &damaged_file,
		     "%s (%s)", path, fault);
}

struct elf_file *search_check(struct search *search, const char *path, int result,
			      struct elf_file *file, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];

	if (result == FILE_NOT_ELF || result == FILE_DAMAGED_ELF ||
	    result == FILE_CORRUPT_PACKING) {
		search->damaged_path = path;
		search->damage = elf_file_problem(result);
	}
	if (result) {
		search_note(search, path, elf_file_problem(result));
		return NULL;
	}
	if (!id->size || build_id_matches(id, &file->build_id))
		return file;

	const char *outcome = "has no build ID";
	if (file->build_id.size)
		outcome = SEARCH_PATH(search, "has another build ID, %s",
				      build_id_format(&file->build_id, text));
	if (outcome)
		search_note(search, path, outcome);
	search->saw_mismatch = true;
	elf_file_free(file);
	return NULL;
}

struct elf_file *search_open(struct search *search, const char *path, const struct build_id *id)
{
	struct elf_file *file = NULL;
	if (!path)
		return NULL;

	int result = packed_elf_open(path, &file);
	if (result == ENOENT)
		result = zip_open_elf(path, &file);
	return search_check(search, path, result, file, id);
}

const char *search_download(struct search *search, enum debuginfod_kind kind,
			    const struct build_id *id)
{
	if (!search->options->debuginfod || !id->size)
		return NULL;

	struct build_id true_id = build_id_without_padding(*id);
	const char *problem = NULL;
	AUTO(free) char *path = debuginfod_fetch(kind, &true_id, &problem);
	if (path)
		return arena_strdup(&search->attempts->arena, path);

	char text[BUILD_ID_TEXT_SIZE];
	build_id_format(&true_id, text);
	search_note(search, "debuginfod", problem);
	if (kind == DEBUGINFOD_DEBUG_FILE) // which is asked for last, even without an executable
		warnings_add(search->warnings, &download_failed, "%s (%s)",
			     search->path ? text_basename(search->path) : text, problem);
	return NULL;
}
