#include "cli/resources.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

// Gives "" for a file that cannot be read.
static char *read_text(const char *folder, const char *name, char *text, size_t size)
{
	char path[PATH_MAX];
	size_t got = 0;
	int fd = -1;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) < (int)sizeof(path))
		fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		io_read(fd, text, size - 1, &got);
		close(fd);
	}
	text[got] = '\0';
	return text;
}

static long within_quota(long cpus, long quota, long period)
{
	return quota > 0 && period > 0 ? MIN(cpus, (quota - 1) / period + 1) : cpus;
}

// Version 1, as a container sees it.
static long within_old_cgroup(long cpus)
{
	char text[64];
	long quota = strtol(read_text(CGROUP_ROOT, "cpu/cpu.cfs_quota_us", text, sizeof(text)),
			    NULL, 10);
	long period = strtol(read_text(CGROUP_ROOT, "cpu/cpu.cfs_period_us", text, sizeof(text)),
			     NULL, 10);

	return within_quota(cpus, quota, period);
}

// Version 2: our own group and each one above it may set a quota.
static long within_cgroup(long cpus)
{
	char groups[2048], folder[sizeof(CGROUP_ROOT) + sizeof(groups)], text[64], *rest;
	const char *own = strstr(read_text("/proc/self", "cgroup", groups, sizeof(groups)), "0::/");

	own = own ? own + strlen("0::") : "";
	snprintf(folder, sizeof(folder), CGROUP_ROOT "%.*s", (int)strcspn(own, "\n"), own);
	for (; strlen(folder) >= strlen(CGROUP_ROOT); *strrchr(folder, '/') = '\0') {
		long quota = strtol(read_text(folder, "cpu.max", text, sizeof(text)), &rest, 10);
		cpus = within_quota(cpus, quota, strtol(rest, NULL, 10));
	}
	return cpus;
}

unsigned resources_cpu_count(void)
{
	cpu_set_t allowed;
	long cpus = sched_getaffinity(0, sizeof(allowed), &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
								    : CPU_COUNT(&allowed);

	cpus = within_old_cgroup(within_cgroup(cpus));
	return (unsigned)MAX(cpus, 1);
}

size_t resources_conversion_limit(void)
{
	enum {
		DESCRIPTORS_PER_CONVERSION = 8
	};
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return 1;
	// One share is set aside for the standard streams and the report.
	return (size_t)MAX(MIN(limit.rlim_cur, INT_MAX) / DESCRIPTORS_PER_CONVERSION, 2) - 1;
}
