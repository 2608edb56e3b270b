#include "cli/unstripper.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <limits.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/files.h"
#include "cli/output.h"

enum {
	MAX_NAME_LENGTH = 128,
	ID_DIGITS = 16,
};

// Not so if it was read from memory, from an archive or through a process, or has been replaced
// since, as happens in a long run of --every.
static bool has_lasting_path(const struct elf_file *file)
{
	struct stat now;

	return file->bytes.data == file->mapping.bytes.data &&
	       !text_starts_with(file->path, "/proc/") && !stat(file->path, &now) &&
	       now.st_dev == file->mapping.status.st_dev &&
	       now.st_ino == file->mapping.status.st_ino;
}

static void close_descriptor(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

// The functions that return an int give 0 or an errno value.
static int open_contents(const struct elf_file *file, int *fd)
{
	if (has_lasting_path(file))
		return file_open_regular(file->path, fd);
	return io_open_temporary(fd) ?: io_write(*fd, file->bytes.data, file->bytes.size);
}

// Its files are passed as descriptors, since the output has no name yet.
static int run_eu_unstrip(int code, int debug, int joined, int messages, int *status)
{
	char *const arguments[] = {
		"eu-unstrip", "-o", "/dev/fd/1", "/dev/fd/0", "/dev/fd/3", NULL
	};
	const int descriptors[] = { code, joined, messages, debug };
	posix_spawn_file_actions_t actions;
	int problem = posix_spawn_file_actions_init(&actions);
	pid_t child;

	if (problem)
		return problem;
	for (int i = 0; !problem && i < (int)COUNT_OF(descriptors); i++)
		problem = posix_spawn_file_actions_adddup2(&actions, descriptors[i], i);
	problem = problem ?: posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (!problem && TEMP_FAILURE_RETRY(waitpid(child, status, 0)) < 0)
		problem = errno;
	return problem;
}

static struct error *join(const struct elf_file *code, const struct elf_file *debug, int joined)
{
	SCOPED(close_descriptor) int code_fd = -1;
	SCOPED(close_descriptor) int debug_fd = -1;
	SCOPED(close_descriptor) int messages = -1;
	int problem = open_contents(code, &code_fd) ?: open_contents(debug, &debug_fd);
	int status = 0;
	char said[256] = "";

	problem = problem ?: io_open_temporary(&messages);
	if (problem)
		return error_system(problem, "cannot join %s with %s", code->path, debug->path);
	problem = run_eu_unstrip(code_fd, debug_fd, joined, messages, &status);
	if (problem)
		return error_system(problem,
				    "cannot run eu-unstrip (Debian: elfutils), to join %s with %s",
				    code->path, debug->path);
	if (!status)
		return NULL;

	const bool has_said = pread(messages, said, sizeof(said) - 1, 0) > 0;
	return error_new("eu-unstrip cannot join %s with %s: %.*s", code->path, debug->path,
			 (int)strcspn(has_said ? said : "it died", "\n"),
			 has_said ? said : "it died");
}

static struct error *write_binary(const struct output_rules *rules, const char *path,
				  const struct elf_file *code, const struct elf_file *debug)
{
	const struct output_request request = { path,
						{ .kind = OUTPUT_BINARY },
						.is_named_by_recording = true };
	SCOPED(destination_release) struct destination destination = { 0 };
	SCOPED(output_close) struct output output = { 0 };

	TRY(destination_check(rules, &request, &destination));
	TRY(output_open(&output, &destination));
	if (debug) {
		TRY(join(code, debug, output.fd));
	} else {
		const int problem = io_write(output.fd, code->bytes.data, code->bytes.size);
		if (problem)
			return error_system(problem, "cannot write %s", path);
	}
	return output_commit(&output);
}

// NAME.BUILD.elf, so that a later build never replaces what an earlier profile refers to.
static char *file_name_for(const char *name, const struct elf_file *code)
{
	char id[BUILD_ID_TEXT_SIZE];
	char *text =
		code->build_id.size
			? memory_format("%.*s.%.*s.elf", MAX_NAME_LENGTH, name, ID_DIGITS,
					build_id_format(&code->build_id, id))
			: memory_format("%.*s.%08" PRIx32 ".elf", MAX_NAME_LENGTH, name,
					libdeflate_crc32(0, code->bytes.data, code->bytes.size));

	for (char *at = text; at && *at; at++)
		if (!isalnum((unsigned char)*at) && (at == text || !strchr(".+-", *at)))
			*at = '_';
	return text;
}

// That of the profiles, or the current one if they go to a pipe or a device.
static char *folder_of_profiles(const struct options *options)
{
	const char *output = options->output;
	struct stat status;

	if (!output || is_standard_stream(output) ||
	    (!lstat(output, &status) && text_starts_with(output, "/dev/") &&
	     !S_ISREG(status.st_mode)))
		return memory_strdup(options->out_dir ?: ".");
	return memory_format("%.*s.", (int)(text_basename(output) - output), output);
}

static struct error *supply_written(struct unstripper *unstripper, const char *name,
				    const struct elf_file *code, const struct elf_file *debug,
				    const char **ret)
{
	AUTO(free) char *file_name = file_name_for(name, code);
	AUTO(free) char *folder = folder_of_profiles(unstripper->rules->options);
	char **written = file_name && folder ? INTERNER_ADD_BYTES(&unstripper->written, file_name,
								  strlen(file_name), NULL)
					     : NULL;
	char real[PATH_MAX];

	if (!written)
		return error_no_memory();
	if (!*written) {
		if (!realpath(folder, real))
			return error_system(errno, "cannot write in %s", folder);

		AUTO(free) char *path = memory_format("%s/%s", real, file_name);
		TRY(path ? write_binary(unstripper->rules, path, code, debug) : error_no_memory());
		*written = TAKE(path);
	}
	*ret = *written;
	return NULL;
}

struct error *unstripper_supply(void *context, const struct binary *bin, const char *name,
				const char **ret)
{
	struct unstripper *unstripper = context;
	const struct elf_file *code = binary_files(bin)->in_role[ROLE_CODE];
	const struct elf_file *debug = binary_files(bin)->in_role[ROLE_DEBUG];
	char real[PATH_MAX];
	LOCK_SCOPE(&unstripper->mutex);

	if (debug && !debug->is_debug_only) // it is the binary from before it was stripped
		code = TAKE(debug);
	if (debug || !has_lasting_path(code) || !realpath(code->path, real) || !text_is_plain(real))
		return supply_written(unstripper, name, code, debug, ret);
	*ret = interner_string(&unstripper->found, real);
	return *ret ? NULL : error_no_memory();
}

void unstripper_release(struct unstripper *unstripper)
{
	for (size_t i = 0; i < unstripper->written.count; i++)
		free(*INTERNER_AT(&unstripper->written, i));
	interner_release(&unstripper->written.table);
	interner_release(&unstripper->found);
}
