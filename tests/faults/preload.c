// Preloaded to inject the faults that the variable FAULTS names. Some of them concern the file that
// FAULTY_FILE names.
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

static bool injects_for(const char *fault, int fd)
{
	const char *path = getenv("FAULTY_FILE");
	struct stat wanted, opened;

	return injects(fault) && path && !stat(path, &wanted) && !fstat(fd, &opened) &&
	       wanted.st_dev == opened.st_dev && wanted.st_ino == opened.st_ino;
}

// These have names of their own in C, so that they need not match the headers' declarations.
int faulty_open(const char *path, int flags, mode_t mode) __asm__("open64");
ssize_t faulty_read(int fd, void *data, size_t size) __asm__("read");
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

ssize_t faulty_read(int fd, void *data, size_t size)
{
	if (!injects_for("never-ready", fd))
		return syscall(SYS_read, fd, data, size);
	errno = EAGAIN;
	return -1;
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

	if (injects_for("stop-after-mapping", fd) && !has_stopped) {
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
