#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/mapped_file.h"
#include "base/memory.h"
#include "base/text.h"

struct file_identity {
	uint64_t device, inode;
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool protect(struct output_rules *rules, const char *path)
{
	struct stat status;

	if (!path ||
	    (is_standard_stream(path) ? fstat(STDIN_FILENO, &status) : stat(path, &status)))
		return true;
	// A terminal or socket can be read and written at once.
	if (S_ISCHR(status.st_mode) || S_ISSOCK(status.st_mode))
		return true;

	struct file_identity identity = { status.st_dev, status.st_ino };
	return interner_add(&rules->inputs, &identity, sizeof(identity), NULL);
}

static bool is_input(const struct output_rules *rules, const struct stat *status)
{
	struct file_identity identity = { status->st_dev, status->st_ino };

	return interner_find(&rules->inputs, &identity, sizeof(identity));
}

struct error *output_rules_init(struct output_rules *rules, const struct options *options)
{
	*rules = (struct output_rules){ .options = options };

	bool ok = protect(rules, options->kallsyms) && protect(rules, options->vmlinux);
	for (size_t i = 0; ok && i < options->inputs.count; i++)
		ok = protect(rules, options->inputs.items[i]);
	for (size_t i = 0; ok && i < options->input_lists.count; i++)
		ok = protect(rules, options->input_lists.items[i]);
	return ok ? NULL : error_no_memory();
}

void output_rules_release(struct output_rules *rules)
{
	interner_release(&rules->inputs);
}

// Where a chain of links ends, even if nothing is there yet. NULL when memory ran out.
static char *follow_links(const char *start)
{
	enum {
		MAX_LINKS = 40
	};
	char *path = memory_strdup(start), target[PATH_MAX];

	for (int i = 0; path && i < MAX_LINKS; i++) {
		ssize_t length = readlink(path, target, sizeof(target));
		if (length <= 0)
			break;

		int kept = target[0] == '/' ? 0 : (int)(text_basename(path) - path);
		char *next = memory_format("%.*s%.*s", kept, path, (int)length, target);
		free(path);
		path = next;
	}
	return path;
}

static struct error *locate(const struct output_request *request, struct destination *ret)
{
	ret->path = request->is_named_by_recording ? memory_strdup(request->path)
						   : follow_links(request->path);
	if (!ret->path)
		return error_no_memory();
	ret->folder =
		memory_format("%.*s.", (int)(text_basename(ret->path) - ret->path), ret->path);
	return ret->folder ? NULL : error_no_memory();
}

// Whether the file that is there may go.
static struct error *check_replaceable(const struct output_rules *rules, const struct stat *status,
				       struct destination *ret)
{
	struct output_type found = { .kind = OUTPUT_FOREIGN };
	struct mapped_file file;
	struct stat folder;
	int problem = 0;

	if (S_ISREG(status->st_mode)) {
		ret->replaces_file = true;
		ret->mode = status->st_mode & ACCESSPERMS;
		if (!status->st_size)
			return NULL;
		problem = mapped_file_open(ret->path, &file);
		if (!problem)
			found = earlier_output_type(file.bytes, ret->path);
		mapped_file_close(&file);
	}
	if (found.kind == ret->type.kind) {
		ret->holds_earlier_output = found.format == ret->type.format;
		return NULL;
	}
	if (!stat(ret->folder, &folder) && is_input(rules, &folder))
		return error_new("%s is part of an input, and is never overwritten", ret->name);
	if (rules->options->force)
		return NULL;
	if (problem)
		return error_new("%s exists and cannot be read (%s): give -f to replace it",
				 ret->name, file_problem(problem));
	return error_new("%s exists and is not an earlier output: give -f to replace it",
			 ret->name);
}

static struct error *check_existing(const struct output_rules *rules,
				    const struct output_request *request, const struct stat *status,
				    struct destination *ret)
{
	struct stat other;

	if (S_ISDIR(status->st_mode))
		return error_new("%s is a folder: name a file, or use --out-dir", ret->name);
	if (is_input(rules, status))
		return error_new("%s is an input, and is never overwritten", ret->name);
	if (request->is_named_by_recording)
		return check_replaceable(rules, status, ret);

	// Such as /dev/stdout: whoever opened the file expects to find the profile in that one.
	if (strcmp(ret->path, request->path) != 0 && !fstat(STDOUT_FILENO, &other) &&
	    is_same_file(status, &other)) {
		ret->method = WRITE_TO_STANDARD_OUTPUT;
		return NULL;
	}
	if (S_ISREG(status->st_mode) && !stat(ret->path, &other) && is_same_file(status, &other)) {
		// pprof has opened the file already, and would not see one renamed over it (its
		// internal/driver/fetch.go).
		if (rules->options->is_stand_in)
			ret->method = WRITE_IN_PLACE;
		return check_replaceable(rules, status, ret);
	}
	ret->method = WRITE_IN_PLACE;
	free(ret->path);
	ret->path = memory_strdup(request->path);
	return ret->path ? NULL : error_no_memory();
}

static struct error *check_file(const struct output_rules *rules,
				const struct output_request *request, struct destination *ret)
{
	struct stat status;

	TRY(locate(request, ret));
	if (!fstatat(AT_FDCWD, request->path, &status,
		     request->is_named_by_recording ? AT_SYMLINK_NOFOLLOW : 0))
		TRY(check_existing(rules, request, &status, ret));
	else if (errno != ENOENT)
		return error_system(errno, "cannot write %s", ret->name);

	bool is_skipped = ret->holds_earlier_output && rules->options->skip_existing;
	if (ret->method == WRITE_BY_RENAME && !is_skipped && eaccess(ret->folder, W_OK | X_OK))
		return error_system(errno, "cannot write %s", ret->name);
	return NULL;
}

struct error *destination_check(const struct output_rules *rules,
				const struct output_request *request, struct destination *ret)
{
	struct stat status;

	*ret = (struct destination){ .name = request->path, .type = request->type };
	if (!is_standard_stream(request->path)) {
		TRY(check_file(rules, request, ret));
	} else {
		ret->name = "standard output";
		ret->method = WRITE_TO_STANDARD_OUTPUT;
		if (!fstat(STDOUT_FILENO, &status) && is_input(rules, &status))
			return error_new("standard output is an input, and is never overwritten");
	}
	if (ret->method == WRITE_TO_STANDARD_OUTPUT && output_type_is_binary(ret->type) &&
	    isatty(STDOUT_FILENO))
		return error_usage("standard output is a terminal, and a profile is binary: "
				   "redirect it, name a file with -o, or use --format %s",
				   output_format_textual()->name);
	return NULL;
}

void destination_release(struct destination *destination)
{
	free(destination->path);
	free(destination->folder);
}

struct error *destination_make_folder(const char *path)
{
	AUTO(free) char *partial = memory_format("%s/", path);
	struct stat status;

	if (!partial)
		return error_no_memory();
	for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		int problem = mkdir(partial, ACCESSPERMS) ? errno : 0;
		if (problem && (stat(partial, &status) || !S_ISDIR(status.st_mode)))
			return error_system(problem == EEXIST ? ENOTDIR : problem,
					    "cannot create the folder %s", partial);
	}
	return NULL;
}
