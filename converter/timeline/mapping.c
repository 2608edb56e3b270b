#include "timeline/mapping.h"

#include "base/text.h"

static bool names_plain_memory(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "[anon", "/dev/zero", "/anon_hugepage", "[stack", "[heap]", "/SYSV",
	};

	for (size_t i = 0; *path && i < COUNT_OF(prefixes); i++) {
		if (path[1] == prefixes[i][1] && text_starts_with(path, prefixes[i]))
			return true;
	}
	return !*path;
}

enum object_kind object_kind_of(const char *path, bool is_executable, bool has_build_id)
{
	// Some runtimes map their code twice from a memfd, once to write it and once to run it.
	if (names_plain_memory(path) || (text_starts_with(path, "/memfd:") && !has_build_id))
		return is_executable ? OBJECT_JIT : OBJECT_MEMORY;
	return path[0] == '[' && !text_starts_with(path, "[vdso") ? OBJECT_MEMORY : OBJECT_FILE;
}

struct binary *mapped_object_binary(struct mapped_object *object, struct binary_finder *finder)
{
	if (object->kind != OBJECT_FILE)
		return NULL;

	const struct binary_match *match = object->match;
	if (!match) {
		match = binary_finder_find(finder, &object->request);
		object->match = match;
	}
	return match ? match->binary : NULL;
}
