#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/mapped_file.h"
#include "base/shortage.h"

// Loading it, with libcurl and TLS, takes longer than a small conversion does.
static struct {
	pthread_mutex_t mutex;
	bool was_sought;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find[DEBUGINFOD_DEBUG_FILE + 1];
	int outage; // the errno with which the servers failed to answer
} library = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static bool load_library(void)
{
	void *handle = library.was_sought ? NULL : dlopen("libdebuginfod.so.1", RTLD_NOW);

	library.was_sought = true;
	if (handle) {
		library.begin = dlsym(handle, "debuginfod_begin");
		library.end = dlsym(handle, "debuginfod_end");
		library.find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
		library.find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
	}
	return library.begin && library.end && library.find[DEBUGINFOD_EXECUTABLE] &&
	       library.find[DEBUGINFOD_DEBUG_FILE];
}

// The library is not safe to use from several threads while it creates its cache.
char *debuginfod_fetch(enum debuginfod_kind kind, const struct build_id *id, const char **problem)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
	char *path = NULL;
	LOCK_SCOPE(&library.mutex);

	if (!servers || !*servers) {
		*problem = DEBUGINFOD_URLS_ENV_VAR " is not set";
		return NULL;
	}
	if (!load_library()) {
		*problem = "libdebuginfod.so.1 is not installed";
		return NULL;
	}

	int result = -library.outage;
	debuginfod_client *client = result ? NULL : library.begin();
	if (client) {
		result = library.find[kind](client, id->bytes, id->size, &path);
		library.end(client);
	} else if (!result) {
		result = -ENOMEM;
	}
	if (result >= 0) {
		close(result);
		return path;
	}
	shortage_note(-result);
	if (result == -ETIME || result == -ETIMEDOUT) // waiting once for them is enough
		library.outage = -result;
	*problem = result == -ENOENT ? "no server has it" : file_problem(-result);
	return NULL;
}
