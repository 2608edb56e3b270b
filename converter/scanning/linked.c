#include "scanning/linked.h"

#include <elf.h>
#include <limits.h>

#include "base/text.h"

// These bound the work for one question. What lies beyond them counts as not linked.
enum {
	MAX_FILES = 512,
	MAX_RANGES = 1 << 14,
	MAX_NEEDS = 1 << 12,
};

struct search {
	struct mapped_object *files[MAX_FILES]; // those that have been reached come first
	size_t count, reached, needs;
	const char *soname; // of the library that is sought, or NULL
};

// NULL if it is not there whole.
static const char *dynamic_string(const struct binary *bin, uint64_t offset)
{
	uint64_t table;

	if (!binary_dynamic_entry(bin, DT_STRTAB, &table))
		return NULL;

	const struct span bytes = binary_bytes_from(bin, (struct elf_addr){ table + offset });
	return bytes.size && memchr(bytes.data, '\0', MIN(bytes.size, PATH_MAX))
		       ? (const char *)bytes.data
		       : NULL;
}

static void list_files(struct search *search, const struct range *tree)
{
	const struct range *below, *range;

	range_tree_neighbours(tree, 0, &below, &range);
	for (size_t i = 0; range && i < MAX_RANGES && search->count < MAX_FILES; i++) {
		struct mapped_object *object = range->mapping->object;

		if (object->kind == OBJECT_FILE && object != search->files[search->count - 1])
			search->files[search->count++] = object;
		range_tree_neighbours(tree, range->start, &below, &range);
	}
}

// A recording has the path with its links followed, which mostly adds to the version.
static void reach(struct search *search, const char *needed)
{
	for (size_t i = search->reached; i < search->count; i++) {
		struct mapped_object *file = search->files[i];
		if (!text_starts_with(text_basename(file->request.path), needed))
			continue;
		search->files[i] = search->files[search->reached];
		search->files[search->reached++] = file;
	}
}

// Reaches what `bin` needs. Returns whether that includes the soname.
static bool follow_needs(struct search *search, const struct binary *bin)
{
	const struct binary_info *info = binary_info(bin);
	const struct p2p_image *image = binary_image(bin);
	struct p2p_span dynamic;

	if (!image->segment(image, PT_DYNAMIC, &dynamic))
		return false;

	struct cursor in =
		cursor_over((struct span){ dynamic.data, (size_t)dynamic.size }, info->big_endian);
	for (uint64_t tag; (tag = cursor_unsigned(&in, info->word_size)) != DT_NULL;) {
		const uint64_t value = cursor_unsigned(&in, info->word_size);
		const char *needed = tag == DT_NEEDED && search->needs++ < MAX_NEEDS
					     ? dynamic_string(bin, value)
					     : NULL;
		if (!needed || !*text_basename(needed))
			continue;
		if (search->soname && !strcmp(needed, search->soname))
			return true;
		reach(search, text_basename(needed));
	}
	return false;
}

bool linked_holds(const struct address_space *space, struct binary_finder *finder,
		  struct mapped_object *object)
{
	if (!space->program)
		return false;

	const struct binary *bin = mapped_object_binary(object, finder);
	// In a recording that lacks the program's mapping, a library stands in for it.
	if (object == space->program->object)
		return bin ? binary_info(bin)->is_program
			   : !strstr(text_basename(object->request.path), ".so");

	struct search search = { { space->program->object }, .count = 1, .reached = 1 };
	uint64_t soname;

	if (bin && binary_dynamic_entry(bin, DT_SONAME, &soname))
		search.soname = dynamic_string(bin, soname);
	list_files(&search, space->code);
	for (size_t i = 0; i < search.reached; i++) {
		if (search.files[i] == object)
			return true;

		const struct binary *user = mapped_object_binary(search.files[i], finder);
		if (user && follow_needs(&search, user))
			return true;
	}
	return false;
}
