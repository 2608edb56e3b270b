#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/memory.h"

// Whether a failed call is worth repeating. An inherited descriptor may be non-blocking.
static bool wait_to_retry(int fd, short events)
{
	struct pollfd watch = { .fd = fd, .events = events };

	if (errno == EAGAIN)
		return poll(&watch, 1, -1) >= 0 || errno == EINTR;
	return errno == EINTR;
}

static int read_whole(int fd, void *buffer, size_t size, bool may_wait, size_t *got)
{
	for (*got = 0; *got < size;) {
		ssize_t count = read(fd, (char *)buffer + *got, size - *got);
		if (count == 0)
			break;
		if (count > 0)
			*got += (size_t)count;
		else if ((errno == EAGAIN && !may_wait) || !wait_to_retry(fd, POLLIN))
			return errno;
	}
	return 0;
}

int io_read(int fd, void *buffer, size_t size, size_t *got)
{
	return read_whole(fd, buffer, size, true, got);
}

int io_read_without_waiting(int fd, void *buffer, size_t size, size_t *got)
{
	return read_whole(fd, buffer, size, false, got);
}

int io_write(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(fd, (const char *)data + done, size - done);
		if (count >= 0)
			done += (size_t)count;
		else if (!wait_to_retry(fd, POLLOUT))
			return errno;
	}
	return 0;
}

const char *io_temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

int io_open_temporary(int *fd)
{
	AUTO(free) char *path = memory_format("%s/perf2pprof-XXXXXX", io_temporary_folder());
	if (!path)
		return ENOMEM;

	*fd = mkostemp(path, O_CLOEXEC);
	if (*fd < 0)
		return errno;
	unlink(path);
	return 0;
}

struct error *error_temporary_file(int number)
{
	return error_system(number,
			    "cannot use a temporary file in %s (set TMPDIR to choose another)",
			    io_temporary_folder());
}
