#include "scarcity.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/types.h>

#include "base/memory.h"

// A sanitizer calls malloc while it starts, before instrumented code can run.
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

static struct scarcity *current;

void scarcity_set(struct scarcity *scarcity)
{
	current = scarcity;
}

UNINSTRUMENTED static bool is_refused(enum resource resource, const void *caller)
{
	if (!current || current->resource != resource)
		return false;

	unsigned long number = ++current->requests, first = current->first;
	if (!first || number < first || (number > first && !current->lasts))
		return false;
	if (number == first)
		current->caller = caller;
	errno = resource == RESOURCE_MEMORY ? ENOMEM : ENFILE;
	return true;
}

#define LACKS(resource) is_refused(RESOURCE_##resource, __builtin_return_address(0))

// Takes the place of one of libc's functions throughout the process.
#define INTERPOSE(name, parameters, arguments)                             \
	void *scarce_##name parameters __asm__(#name);                     \
	UNINSTRUMENTED void *scarce_##name parameters                      \
	{                                                                  \
		static __typeof__(scarce_##name) *real;                    \
		if (!real)                                                 \
			real = dlsym(RTLD_NEXT, #name);                    \
		return LACKS(MEMORY) ? NULL : real arguments; /* NOLINT */ \
	}

INTERPOSE(malloc, (size_t size), (size))
INTERPOSE(calloc, (size_t count, size_t size), (count, size))
INTERPOSE(realloc, (void *block, size_t size), (block, size))

// Takes the calls that the linker's --wrap diverts, which are the converter's own.
#define WRAP(type, name, parameters, arguments, resource, failure)        \
	type real_##name parameters __asm__("__real_" #name);             \
	type scarce_##name parameters __asm__("__wrap_" #name);           \
	type scarce_##name parameters                                     \
	{                                                                 \
		return LACKS(resource) ? failure : real_##name arguments; \
	}

// Few requests to an arena need a new block, but with another input it could be any of them.
static void *no_room(void)
{
	memory_note_failure();
	return NULL;
}

WRAP(void *, arena_new, (void *arena, size_t count, size_t size), (arena, count, size), MEMORY,
     no_room())
WRAP(void *, arena_copy, (void *arena, const void *data, size_t size), (arena, data, size), MEMORY,
     no_room())
WRAP(void *, arena_strdup, (void *arena, const char *text), (arena, text), MEMORY, no_room())
WRAP(void *, mmap64, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
     (at, size, protection, flags, fd, offset), MEMORY, MAP_FAILED)

WRAP(int, open64, (const char *path, int flags, mode_t mode), (path, flags, mode), DESCRIPTORS, -1)
WRAP(void *, opendir, (const char *path), (path), DESCRIPTORS, NULL)
WRAP(void *, fopen64, (const char *path, const char *mode), (path, mode), DESCRIPTORS, NULL)

// libtraceevent does not survive a refusal. The converter checks for room before it calls this.
int real_tep_parse_format(void *handle, void *event, const char *text, unsigned long size,
			  const char *system) __asm__("__real_tep_parse_format");
int spared_tep_parse_format(void *handle, void *event, const char *text, unsigned long size,
			    const char *system) __asm__("__wrap_tep_parse_format");

int spared_tep_parse_format(void *handle, void *event, const char *text, unsigned long size,
			    const char *system)
{
	struct scarcity *suspended = TAKE(current);
	int result = real_tep_parse_format(handle, event, text, size, system);

	current = suspended;
	return result;
}

// Nor does gcov, which in a coverage build writes a plugin's counts as the plugin is closed.
int real_dlclose(void *handle) __asm__("__real_dlclose");
int spared_dlclose(void *handle) __asm__("__wrap_dlclose");

int spared_dlclose(void *handle)
{
	struct scarcity *suspended = TAKE(current);
	int result = real_dlclose(handle);

	current = suspended;
	return result;
}
