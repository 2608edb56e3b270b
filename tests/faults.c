// Preloaded by test_outputs.py, to inject the faults that the variable FAULTS names.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool injects(const char *fault)
{
	const char *faults = getenv("FAULTS");

	return faults && strstr(faults, fault);
}

// These have names of their own in C, so that they need not match the headers' declarations.
int faulty_open(const char *path, int flags, mode_t mode) __asm__("open64");
ssize_t faulty_write(int fd, const char *data, size_t size) __asm__("write");
int faulty_create(void *thread, void *attributes, void *run,
		  void *argument) __asm__("pthread_create");

int faulty_open(const char *path, int flags, mode_t mode)
{
	if ((flags & O_TMPFILE) == O_TMPFILE && injects("no-nameless-files")) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

ssize_t faulty_write(int fd, const char *data, size_t size)
{
	bool stops = size > 2 && !memcmp(data, "\x1f\x8b", 2) && injects("stop-amid-write");
	ssize_t count = syscall(SYS_write, fd, data, stops ? size / 2 : size);

	if (stops)
		raise(SIGSTOP);
	return count;
}

int faulty_create(void *thread, void *attributes, void *run, void *argument)
{
	__typeof__(faulty_create) *create = dlsym(RTLD_NEXT, "pthread_create");

	return injects("no-threads") ? EAGAIN : create(thread, attributes, run, argument);
}
