// Preloaded to inject the faults that the variable FAULTS names, or to stop the program once it has
// mapped the file that STOP_AFTER_MAPPING names.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
void *faulty_map(void *at, size_t size, int protection, int flags, int fd,
		 off64_t offset) __asm__("mmap64");
int faulty_socket(int domain, int type, int protocol) __asm__("socket");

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

void *faulty_map(void *at, size_t size, int protection, int flags, int fd, off64_t offset)
{
	static bool has_stopped;
	__typeof__(faulty_map) *map = dlsym(RTLD_NEXT, "mmap64");
	void *mapping = map(at, size, protection, flags, fd, offset);
	const char *path = getenv("STOP_AFTER_MAPPING");
	struct stat wanted, mapped;

	if (path && !stat(path, &wanted) && !fstat(fd, &mapped) && wanted.st_dev == mapped.st_dev &&
	    wanted.st_ino == mapped.st_ino && !has_stopped) {
		has_stopped = true;
		raise(SIGSTOP);
	}
	return mapping;
}

int faulty_socket(int domain, int type, int protocol)
{
	if (injects("exit-at-socket"))
		_exit(42);
	return (int)syscall(SYS_socket, domain, type, protocol);
}
