#include "scanning/archives.h"

#include <inttypes.h>

#include "base/text.h"
#include "binary/zip.h"

enum {
	MAX_PLACES = 4096 // then all are forgotten
};

struct archive_member {
	const char *path; // NULL if the place is in none
	uint64_t offset;
};

static struct archive_member find_member(struct arena *paths, const char *root,
					 const struct mmap_record *mmap)
{
	const char *path = (const char *)mmap->path.data;
	AUTO(free) char *rooted = memory_format("%s%s", root, path);
	SCOPED(mapped_file_close) struct mapped_file file = { 0 };
	struct zip_member member;

	if (!rooted || mapped_file_open(rooted, &file) || span_starts_with(file.bytes, ELFMAG) ||
	    !zip_member_at(file.bytes, mmap->offset, &member) ||
	    !span_starts_with(member.bytes, ELFMAG))
		return (struct archive_member){ 0 };
	return (struct archive_member){
		arena_format(paths, "%s" ZIP_SEPARATOR "%.*s", path, (int)member.name.size,
			     member.name.data),
		mmap->offset - (uint64_t)(member.bytes.data - file.bytes.data),
	};
}

// Such as libz.so.1, but not com.some.app.apk.
static bool is_named_as_library(const char *path)
{
	return text_ends_with(path, ".so") || strstr(text_basename(path), ".so.");
}

void archives_resolve(struct archives *archives, const char *root, struct mmap_record *mmap)
{
	const char *path = (const char *)mmap->path.data;

	if (!mmap->is_executable || !mmap->offset || *path != '/' || path[1] == '/' ||
	    is_named_as_library(path))
		return;
	if (archives->places.count == MAX_PLACES)
		archives_release(archives);

	AUTO(free)
	char *key = memory_format("%" PRIx64 " %" PRIx64 " %s", mmap->offset, mmap->inode, path);
	bool added;
	struct archive_member *member =
		key ? INTERNER_ADD_BYTES(&archives->places, key, strlen(key), &added) : NULL;

	if (member && added)
		*member = find_member(&archives->paths, root, mmap);
	if (!member || !member->path)
		return;
	mmap->path = (struct span){ (const uint8_t *)member->path, strlen(member->path) };
	mmap->offset = member->offset;
}

void archives_release(struct archives *archives)
{
	interner_release(&archives->places.table);
	arena_release(&archives->paths);
	*archives = (struct archives){ 0 };
}
