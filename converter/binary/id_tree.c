#include "binary/id_tree.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/shortage.h"

DEFINE_AUTO(closedir, DIR)

// Whether `name` is the digits of an ID, then `suffix`, and `digits` could be perf's form of it.
static bool could_be_recorded_as(const char *name, const char *suffix, const char *digits)
{
	size_t length = strspn(name, "0123456789abcdef"), recorded = strlen(digits);
	size_t shared = MIN(length, recorded);

	return length && !strcmp(name + length, suffix) && !strncmp(name, digits, shared) &&
	       strspn(digits + shared, "0") == recorded - shared;
}

char *id_tree_path(const char *root, const struct build_id *id, const char *suffix)
{
	char text[BUILD_ID_TEXT_SIZE] = "";
	const char *digits = build_id_format(id, text) + 2;
	AUTO(free) char *folder = memory_format("%s/.build-id/%.2s", root, text);
	AUTO(free) char *path = folder ? memory_format("%s/%s%s", folder, digits, suffix) : NULL;

	if (!path || id->size != BUILD_ID_RECORDED_SIZE || !access(path, F_OK))
		return TAKE(path);

	AUTO(closedir) DIR *listing = opendir(folder);
	if (!listing)
		shortage_note(errno);
	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (could_be_recorded_as(entry->d_name, suffix, digits))
			return memory_format("%s/%s", folder, entry->d_name);
	return TAKE(path);
}

char *id_tree_cached_file(const char *entry, const char *name)
{
	struct stat status;

	if (!entry)
		return NULL;
	return !stat(entry, &status) && !S_ISDIR(status.st_mode)
		       ? memory_strdup(entry)
		       : memory_format("%s/%s", entry, name);
}
