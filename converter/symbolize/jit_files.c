#include "symbolize/jit_files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

enum {
	PROC_PATH_SIZE = 48
};

static int open_under(const char *root, const char *path, struct mapped_file *ret)
{
	AUTO(free)
	char *full = memory_format("%s%s%s", root, *root && *path != '/' ? "/" : "", path);

	*ret = (struct mapped_file){ 0 };
	return full ? mapped_file_open(full, ret) : ENOMEM;
}

static int open_either(const struct symbol_context *context, uint32_t pid, const char *inside,
		       const char *outside, struct mapped_file *ret)
{
	char root[PROC_PATH_SIZE];

	snprintf(root, sizeof(root), PROCESS_ROOT_FORMAT, pid);
	if (binary_finder_may_be_running(context->finder, pid) && !open_under(root, inside, ret))
		return 0;
	return open_under(search_root(binary_store_search(context->store)), outside, ret);
}

int jit_file_open(const struct symbol_context *context, uint32_t pid, const char *path,
		  struct mapped_file *ret)
{
	return open_either(context, pid, path, path, ret);
}

static const char *map_path(uint32_t pid, char path[PROC_PATH_SIZE])
{
	snprintf(path, PROC_PATH_SIZE, "/tmp/perf-%" PRIu32 ".map", pid);
	return path;
}

int jit_file_open_map(const struct symbol_context *context, uint32_t pid, struct mapped_file *ret)
{
	char inside[PROC_PATH_SIZE], outside[PROC_PATH_SIZE];
	uint32_t own_pid = binary_finder_is_host(context->finder) ? host_process_own_pid(pid) : pid;

	return open_either(context, pid, map_path(own_pid, inside), map_path(pid, outside), ret);
}
