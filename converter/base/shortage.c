#include "base/shortage.h"

#include <errno.h>
#include <string.h>

#include "base/mapped_file.h"

static struct shortage_scope whole_process;
static _Thread_local struct shortage_scope *current = &whole_process;

struct shortage_scope *shortage_current_scope(void)
{
	return current;
}

struct shortage_scope *shortage_enter(struct shortage_scope *scope)
{
	struct shortage_scope *previous = current;

	current = scope;
	return previous;
}

void shortage_count(enum shortage kind)
{
	current->counts[kind]++;
}

int shortage_note(int result)
{
	if (result == ENOMEM)
		shortage_count(SHORTAGE_MEMORY);
	if (result == EMFILE || result == ENFILE)
		shortage_count(SHORTAGE_DESCRIPTORS);
	return result;
}

struct shortage_mark shortage_mark(void)
{
	struct shortage_mark mark;

	for (size_t kind = 0; kind < SHORTAGE_KINDS; kind++)
		mark.counts[kind] = current->counts[kind];
	return mark;
}

static bool has_risen(struct shortage_mark mark, enum shortage kind)
{
	return current->counts[kind] != mark.counts[kind];
}

bool shortage_since(struct shortage_mark mark)
{
	const struct shortage_mark now = shortage_mark();

	return memcmp(&now, &mark, sizeof(mark)) != 0;
}

struct error *shortage_check(struct shortage_mark mark)
{
	if (has_risen(mark, SHORTAGE_MAPPED_FILES))
		return error_limit(
			"it needs more files at once than the limit of %zu that can be "
			"mapped (see vm.max_map_count): convert it in parts, with --every "
			"or --time",
			mapped_file_limit());
	if (has_risen(mark, SHORTAGE_DESCRIPTORS))
		return error_system(EMFILE, "cannot open a file that it needs (see ulimit -n)");
	return has_risen(mark, SHORTAGE_MEMORY) ? error_no_memory() : NULL;
}
