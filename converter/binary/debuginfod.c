#include "binary/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/lock.h"
#include "base/mapped_file.h"
#include "base/shortage.h"

// One file may be slow, as while a server unpacks a large package. When this many in a row time
// out, the servers are taken to be down, and are left alone for a while.
enum {
	TIMEOUTS_OF_AN_OUTAGE = 3,
	OUTAGE_SECONDS = 600,
};

// Loading it, with libcurl and TLS, takes longer than a small conversion does.
static struct {
	pthread_mutex_t mutex;
	bool was_sought;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find[DEBUGINFOD_DEBUG_FILE + 1];
	unsigned timeouts;	   // of different builds, since the last answer
	struct build_id last_slow; // whose executable and debug file count as one
	int64_t outage_end;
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

static void note_outcome(const struct build_id *id, int result)
{
	if (result != -ETIME && result != -ETIMEDOUT) {
		library.timeouts = 0;
		return;
	}
	library.timeouts += !build_id_matches(id, &library.last_slow);
	library.last_slow = *id;
	if (library.timeouts >= TIMEOUTS_OF_AN_OUTAGE)
		library.outage_end = nanoseconds_now() + OUTAGE_SECONDS * NANOSECONDS_PER_SECOND;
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
	if (nanoseconds_now() < library.outage_end) {
		*problem = "not asked, as the servers keep timing out";
		return NULL;
	}

	int result = -ENOMEM;
	debuginfod_client *client = library.begin();
	if (client) {
		result = library.find[kind](client, id->bytes, id->size, &path);
		library.end(client);
	}
	note_outcome(id, result);
	if (result >= 0) {
		close(result);
		return path;
	}
	shortage_note(-result);
	*problem = result == -ENOENT ? "no server has it" : file_problem(-result);
	return NULL;
}
