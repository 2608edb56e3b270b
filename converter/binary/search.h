// One search for the files of a binary, and the record of where it looked. Not thread-safe.
//
// A search has three steps, each in its own file:
//
//     search_build  which build ID the mapping has, where the recording leaves a choice
//     search_code   the binary itself
//     search_debug  its debug file, dwz file and DWARF package
//
// A poor candidate, such as a damaged one, is kept while the search goes on for a better. Each path
// that is tried is noted with its outcome, so that the user can see why a binary has no names.
#pragma once

#include "base/string_list.h"
#include "binary/debuginfod.h"
#include "binary/files.h"
#include "binary/finder.h"

struct attempts {
	struct string_list lines; // "PATH: outcome"
	struct arena arena;	  // also holds the search's paths
};

struct search {
	struct binary_store *store;
	const struct search_options *options;
	struct warnings *warnings;
	struct attempts *attempts;
	bool is_host;	  // the recording is of this machine, and there is no symfs
	int64_t end_time; // the recording's, or 0

	// What recorded paths are taken to be under: "" or the symfs or a container.
	const char *root;
	const char *path; // the binary's, below the root; NULL if it never had one
	struct build_id id;
	struct binary_files files;

	bool saw_mismatch;
	const char *damaged_path, *damage; // of the last candidate that was not a sound ELF file
};

void attempts_release(struct attempts *attempts);

// The path, which lives as long as the attempts; NULL when memory ran out.
#define SEARCH_PATH(search, ...) arena_format(&(search)->attempts->arena, __VA_ARGS__)
// The same for id_tree_path().
const char *search_id_path(struct search *search, const char *root, const struct build_id *id,
			   const char *suffix);
// What precedes the last slash.
const char *search_folder(struct search *search, const char *path);
// The user's debug folders, then the system's; NULL past the last.
const char *search_debug_dir(struct search *search, size_t index);
// The files below the user's debug folders that have the build ID `id` or, if that is empty, the
// binary's name. Release the list; its paths live as long as the attempts.
struct string_list search_below_debug_dirs(struct search *search, const struct build_id *id);

void search_note(struct search *search, const char *path, const char *outcome);
// Opens a candidate that must have the build ID `id`, unless that is empty. If it will not do,
// notes why and returns NULL, as it does for a path that is NULL.
struct elf_file *search_open(struct search *search, const char *path, const struct build_id *id);
// The same for a file that has been opened, with `result`, in some other way.
struct elf_file *search_check(struct search *search, const char *path, int result,
			      struct elf_file *file, const struct build_id *id);
// The path of a copy from a debuginfod server, if the user asked for that and one has it.
const char *search_download(struct search *search, enum debuginfod_kind kind,
			    const struct build_id *id);

void search_warn_damaged(struct warnings *warnings, const char *path, const char *fault);

enum build_choice {
	BUILD_LIKELY,
	BUILD_CERTAIN,
	BUILD_AMBIGUOUS,
	BUILD_NOT_FOUND, // the listed builds that were found cannot be it
};

// The steps, in order. The first sets `id`, and the others fill in `files`. The request's `pid` is
// 0 unless that process may be running here.
enum build_choice search_choose_build(struct search *search, const struct binary_request *request);
void search_for_code(struct search *search, const struct binary_request *request);
void search_for_debug_files(struct search *search);
// Afterwards: whether the binary was found elsewhere, and another build is at its path.
bool search_finds_successor(struct search *search);
// By its checksum, which takes reading all of the file.
bool debug_link_leads_to(const struct debug_link *link, const struct elf_file *file);
