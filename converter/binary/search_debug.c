// Where a binary's debug file, dwz file and DWARF package are sought.
#include <libdeflate.h>
#include <limits.h>

#include "base/text.h"
#include "binary/packed_elf.h"
#include "binary/search.h"

static const struct warning_kind missing_supplement = {
	.name = "missing_dwz_file",
	.cause = "names of inlined functions are missing for lack of a dwz file",
	.remedy = "install the package that has it, or pass --debug-dir",
};

static const struct build_id no_id;

// Keeps the better of the candidate and the file that we have. Returns whether to stop searching.
static bool offer(struct search *search, struct elf_file *candidate)
{
	struct elf_file **best = &search->files.in_role[ROLE_DEBUG];
	if (!candidate)
		return false;

	const char *damage = candidate->damage;
	bool has_dwarf = elf_file_section(candidate, ".debug_info");
	bool has_symbols = elf_file_section_of_type(candidate, SHT_SYMTAB);
	const char *outcome = has_symbols ? "has symbols but no DWARF" : "has no debug information";
	if (damage) {
		search->damaged_path = SEARCH_PATH(search, "%s", candidate->path);
		search->damage = outcome = damage;
	} else if (has_dwarf) {
		outcome = "has debug information";
	}
	search_note(search, candidate->path, outcome);
	if (has_dwarf || (has_symbols && !*best)) {
		elf_file_free(*best);
		*best = candidate;
	} else {
		elf_file_free(candidate);
	}
	return has_dwarf && !damage;
}

// Nothing is taken on its name alone.
static bool try_path(struct search *search, const char *path)
{
	return search->id.size && offer(search, search_open(search, path, &search->id));
}

bool debug_link_leads_to(const struct debug_link *link, const struct elf_file *file)
{
	const bool matches = link->name && libdeflate_crc32(0, file->bytes.data,
							    file->bytes.size) == link->checksum;

	elf_file_evict(file, file->bytes);
	return matches;
}

static bool try_link(struct search *search, const struct debug_link *link, const char *folder)
{
	const char *path = folder ? SEARCH_PATH(search, "%s/%s", folder, link->name) : NULL;
	AUTO(elf_file_free) struct elf_file *file = search_open(search, path, &no_id);

	if (!file)
		return false;
	if (search->id.size &&
	    file->build_id.size) // as sure as the checksum, without reading it all
		return offer(search, search_check(search, path, 0, TAKE(file), &search->id));

	const bool matches = debug_link_leads_to(link, file);
	if (!matches)
		search_note(search, path, "has another checksum than the debug link");
	return matches && offer(search, TAKE(file));
}

// The folders are those that GDB tries: the binary's own, its .debug, and the same path under each
// debug folder.
static bool try_debug_link(struct search *search)
{
	struct elf_file *code = search->files.in_role[ROLE_CODE];
	if (!code || !code->debug_link.name || !search->path)
		return false;

	const struct debug_link *link = &code->debug_link;
	const char *home = search_folder(search, search->path), *folder;
	const char *opened = search_folder(search, code->path);
	if (!home || !opened)
		return false;
	if (try_link(search, link, SEARCH_PATH(search, "%s%s", search->root, home)) ||
	    try_link(search, link, SEARCH_PATH(search, "%s%s/.debug", search->root, home)))
		return true;
	for (size_t i = 0; (folder = search_debug_dir(search, i)); i++)
		if (try_link(search, link, SEARCH_PATH(search, "%s%s", folder, home)) ||
		    (i < search->options->debug_dir_count && try_link(search, link, folder)))
			return true;
	return try_link(search, link, opened);
}

static bool try_by_id(struct search *search)
{
	const char *folder;

	for (size_t i = 0; (folder = search_debug_dir(search, i)); i++)
		if (try_path(search, search_id_path(search, folder, &search->id, ".debug")))
			return true;
	return false;
}

// The cached binary may be from before it was stripped.
static bool try_cache(struct search *search)
{
	const char *entry = search_id_path(search, search->options->buildid_dir, &search->id, "");

	return entry && (try_path(search, SEARCH_PATH(search, "%s/debug", entry)) ||
			 try_path(search, SEARCH_PATH(search, "%s/elf", entry)));
}

static bool try_by_name(struct search *search)
{
	static const char *const suffixes[] = { ".debug", "" };
	const char *path = search->path, *folder;

	if (path) // a compressed module's debug file is plain
		path = arena_copy(&search->attempts->arena, path, packed_elf_plain_length(path));
	if (!path)
		return false;
	for (size_t i = 0; (folder = search_debug_dir(search, i)); i++)
		for (const char *const *suffix = suffixes; suffix < suffixes + 2; suffix++)
			if (try_path(search,
				     SEARCH_PATH(search, "%s%s%s", folder, path, *suffix)) ||
			    (i < search->options->debug_dir_count &&
			     try_path(search, SEARCH_PATH(search, "%s/%s%s", folder,
							  text_basename(path), *suffix))))
				return true;
	return try_path(search, SEARCH_PATH(search, "%s%s.debug", search->root, path));
}

static bool try_any_name(struct search *search)
{
	if (!search->id.size)
		return false;

	SCOPED(string_list_release)
	struct string_list paths = search_below_debug_dirs(search, &search->id);
	for (size_t i = 0; i < paths.count; i++)
		if (try_path(search, paths.items[i]))
			return true;
	return false;
}

static void find_debug_file(struct search *search)
{
	if (try_by_id(search) || try_debug_link(search) || try_cache(search) ||
	    try_by_name(search) || try_any_name(search))
		return;
	if (!search->files.is_vdso)
		try_path(search, search_download(search, DEBUGINFOD_DEBUG_FILE, &search->id));
}

// Takes the file at `path` for `role` if it has the ID and the section.
static bool try_role(struct search *search, enum binary_role role, const char *path,
		     const struct build_id *id, const char *section)
{
	AUTO(elf_file_free) struct elf_file *file = search_open(search, path, id);

	if (!file)
		return false;
	if (section && !elf_file_section(file, section)) {
		search_note(search, path, "is not of the kind that was sought");
		return false;
	}
	search_note(search, path, "has debug information");
	search->files.in_role[role] = TAKE(file);
	return true;
}

static bool try_supplement(struct search *search, const char *path, const struct build_id *id)
{
	return try_role(search, ROLE_SUPPLEMENT, path, id, NULL);
}

// A relative name starts from where the debug file really is: .build-id holds only links.
static const char *supplement_path(struct search *search, const struct elf_file *dwarf,
				   const char *name)
{
	char real[PATH_MAX];

	if (*name == '/')
		return SEARCH_PATH(search, "%s%s", search->root, name);

	bool can_resolve = !text_starts_with(dwarf->path, "/proc/") && realpath(dwarf->path, real);
	const char *folder = search_folder(search, can_resolve ? real : dwarf->path);
	return folder ? SEARCH_PATH(search, "%s/%s", folder, name) : NULL;
}

// dwz moves what several debug files have in common to one more file, which they name.
static void find_supplement(struct search *search, struct elf_file *dwarf)
{
	struct supplement_link link = elf_file_supplement_link(dwarf);
	const char *name = link.name, *shared = strstr(name, "/.dwz/"), *folder;
	struct build_id id = link.id;

	if (!id.size || try_supplement(search, supplement_path(search, dwarf, name), &id))
		return;
	for (size_t i = 0; (folder = search_debug_dir(search, i)); i++)
		if (try_supplement(search, search_id_path(search, folder, &id, ".debug"), &id) ||
		    try_supplement(search,
				   SEARCH_PATH(search, "%s/%s", folder,
					       shared ? shared + 1 : text_basename(name)),
				   &id))
			return;

	SCOPED(string_list_release) struct string_list paths = search_below_debug_dirs(search, &id);
	if (paths.count && try_supplement(search, paths.items[0], &id))
		return;
	if (!try_supplement(search, search_download(search, DEBUGINFOD_DEBUG_FILE, &id), &id))
		warnings_add(search->warnings, &missing_supplement, "%s", name);
}

// A package has no build ID: each unit in it is checked against its skeleton when it is read.
static bool try_package(struct search *search, const char *path)
{
	return try_role(search, ROLE_PACKAGE, path, &no_id, ".debug_cu_index");
}

static void find_package(struct search *search, const struct elf_file *dwarf)
{
	const char *path = search->path, *folder;

	if (!elf_file_section(dwarf, ".debug_addr") || !path) // split units all need that
		return;
	if (try_package(search, SEARCH_PATH(search, "%s%s.dwp", search->root, path)) ||
	    try_package(search, SEARCH_PATH(search, "%s.dwp", dwarf->path)))
		return;
	for (size_t i = 0; (folder = search_debug_dir(search, i)); i++)
		if (try_package(search, SEARCH_PATH(search, "%s%s.dwp", folder, path)) ||
		    try_package(search,
				SEARCH_PATH(search, "%s/%s.dwp", folder, text_basename(path))))
			return;
}

void search_for_debug_files(struct search *search)
{
	struct elf_file **files = search->files.in_role;

	if (files[ROLE_CODE])
		// The file's own ID is whole where the recorded one was cut, padded or absent.
		search->id = files[ROLE_CODE]->build_id;
	if (!binary_files_dwarf(&search->files))
		find_debug_file(search);
	if (!files[ROLE_CODE])
		files[ROLE_CODE] = TAKE(files[ROLE_DEBUG]);

	struct elf_file *dwarf = binary_files_dwarf(&search->files);
	if (dwarf) {
		find_supplement(search, dwarf);
		find_package(search, dwarf);
	} else if (files[ROLE_CODE] && search->damaged_path) {
		search_warn_damaged(search->warnings, search->damaged_path, search->damage);
	}
}
