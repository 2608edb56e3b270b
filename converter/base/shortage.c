#include "base/shortage.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/memory.h"

static _Atomic uint64_t descriptor_failures;

int shortage_note(int result)
{
	if (result == ENOMEM)
		memory_note_failure();
	if (result == EMFILE || result == ENFILE)
		atomic_fetch_add(&descriptor_failures, 1);
	return result;
}

struct shortage_mark shortage_mark(void)
{
	return (struct shortage_mark){ memory_failure_count(), descriptor_failures };
}

bool shortage_since(struct shortage_mark mark)
{
	return memory_failure_count() != mark.memory || descriptor_failures != mark.descriptors;
}

struct error *shortage_check(struct shortage_mark mark)
{
	if (descriptor_failures != mark.descriptors)
		return error_system(EMFILE, "cannot open a file that it needs");
	return shortage_since(mark) ? error_no_memory() : NULL;
}
