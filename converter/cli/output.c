// Where the file system allows, the file has no name at all until it is complete, so that not even
// SIGKILL leaves anything behind. Elsewhere it has a hidden one, which other signals remove.
#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

enum {
	DESCRIPTOR_PATH_SIZE = 32,
	TEMPORARY_NAME_ATTEMPTS = 1000,
};

static const char *descriptor_path(int fd, char path[DESCRIPTOR_PATH_SIZE])
{
	snprintf(path, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

// The functions that return an int give 0 or an errno value.
static int link_descriptor(int fd, const char *path)
{
	char source[DESCRIPTOR_PATH_SIZE];

	if (linkat(AT_FDCWD, descriptor_path(fd, source), AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		return errno;
	return 0;
}

static int create_or_link(struct output *output, const char *path)
{
	if (output->fd >= 0)
		return link_descriptor(output->fd, path);
	output->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
	return output->fd < 0 ? errno : 0;
}

// Gives the nameless file a hidden name, or creates a file with one.
static int take_temporary_name(struct output *output)
{
	static atomic_uint serial;
	int problem = EEXIST;

	for (int i = 0; problem == EEXIST && i < TEMPORARY_NAME_ATTEMPTS; i++) {
		free(output->temporary_path);
		output->temporary_path =
			memory_format("%s/.perf2pprof-%d-%u.tmp", output->destination->folder,
				      getpid(), serial++);
		if (!output->temporary_path)
			return ENOMEM;

		sigset_t saved;
		interrupt_hold(&saved);
		problem = create_or_link(output, output->temporary_path);
		if (!problem) {
			output->temporary.path = output->temporary_path;
			interrupt_doom(&output->temporary);
		}
		interrupt_allow(&saved);
	}
	return problem;
}

// Renames the file to `path`, or removes it if that is NULL or cannot be done.
static int drop_temporary_name(struct output *output, const char *path)
{
	sigset_t saved;

	interrupt_hold(&saved);
	int problem = path && rename(output->temporary_path, path) ? errno : 0;
	if (!path || problem)
		unlink(output->temporary_path);
	interrupt_spare(&output->temporary);
	interrupt_allow(&saved);
	output->temporary.path = NULL;
	return problem;
}

static int open_temporary(struct output *output)
{
	const struct destination *destination = output->destination;
	char path[DESCRIPTOR_PATH_SIZE];

	output->fd = open(destination->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
	// Without /proc, a nameless file could never be given a name.
	if (output->fd >= 0 && access(descriptor_path(output->fd, path), F_OK)) {
		close(output->fd);
		output->fd = -1;
	}
	int problem = output->fd < 0 ? take_temporary_name(output) : 0;
	if (!problem && destination->replaces_file) // a private profile stays private
		fchmod(output->fd, destination->mode);
	return problem;
}

struct error *output_open(struct output *output, const struct destination *destination)
{
	int problem = 0;

	*output = (struct output){ .destination = destination, .fd = -1 };
	if (destination->method == WRITE_BY_RENAME) {
		problem = open_temporary(output);
	} else if (destination->method == WRITE_IN_PLACE) {
		output->fd = open(destination->path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
		problem = output->fd < 0 ? errno : 0;
	} else {
		output->fd = STDOUT_FILENO;
	}
	if (problem)
		return error_system(problem, "cannot write %s", destination->name);
	if (output_type_is_binary(destination->type) && isatty(output->fd))
		return error_usage("%s is a terminal, and a profile is binary", destination->name);
	return NULL;
}

static int close_descriptor(struct output *output)
{
	int problem = close(output->fd) && errno != EINTR ? errno : 0;

	output->fd = -1;
	return problem;
}

static int put_in_place(struct output *output)
{
	const char *path = output->destination->path;
	int problem = 0;

	if (!output->temporary.path) {
		problem = link_descriptor(output->fd, path);
		if (problem != EEXIST)
			return problem;
		problem = take_temporary_name(output); // a link cannot replace a file
	}
	if (!problem) // a network file system may report a full disk only now
		problem = close_descriptor(output);
	return problem ? problem : drop_temporary_name(output, path);
}

struct error *output_commit(struct output *output)
{
	const struct destination *destination = output->destination;
	int problem = 0;

	if (destination->method == WRITE_BY_RENAME)
		problem = put_in_place(output);
	else if (destination->method == WRITE_IN_PLACE)
		problem = close_descriptor(output);
	return problem ? error_system(problem, "cannot write %s", destination->name) : NULL;
}

void output_close(struct output *output)
{
	const struct destination *destination = output->destination;

	if (!destination)
		return;
	if (output->temporary.path)
		drop_temporary_name(output, NULL);
	if (output->fd >= 0 && destination->method != WRITE_TO_STANDARD_OUTPUT) {
		// Half a profile could be taken for a whole one.
		if (destination->method == WRITE_IN_PLACE && destination->replaces_file &&
		    ftruncate(output->fd, 0))
			unlink(destination->path);
		close(output->fd);
	}
	free(output->temporary_path);
	*output = (struct output){ 0 };
}
