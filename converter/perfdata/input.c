#include "perfdata/input.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "base/text.h"
#include "perfdata/foreign_file.h"

static const struct warning_kind missing_part = {
	.name = "missing_data_file",
	.cause = "samples and mappings are lost, as the directory lacks",
	.remedy = "copy the whole directory",
};

struct opening {
	struct input *input;
	struct recording *recording;
	struct warnings *warnings;
	bool lacks_address_space;
};

static struct input_part *add_part(struct opening *opening)
{
	struct input_part *part = arena_new(&opening->recording->arena, 1, sizeof(*part));
	if (!part || !ARRAY_PUSH(&opening->input->parts, part))
		return NULL;

	part->block.file = &part->file;
	return part;
}

static struct error *error_of_file(int problem)
{
	return error_new("%s", file_problem(problem));
}

static struct error *read_mapped_header(struct opening *opening, struct input_part *part)
{
	struct span file = part->file.bytes;
	bool is_pipe = false;

	TRY(header_identify(file, &opening->recording->big_endian, &is_pipe));
	if (!is_pipe)
		return file_header_read(file, opening->recording, opening->warnings, &part->data);
	part->data = (struct data_section){
		.bytes = { file.data + PIPE_HEADER_SIZE, file.size - PIPE_HEADER_SIZE },
		.offset = PIPE_HEADER_SIZE,
	};
	return NULL;
}

// For a file that is the whole input.
static struct error *read_lone_header(struct opening *opening, struct input_part *part)
{
	TRY(read_mapped_header(opening, part));
	if (opening->recording->is_directory)
		return error_new("it is only the header of a perf record --threads directory: "
				 "give the directory itself");
	return NULL;
}

static struct error *copy_stream(struct byte_source *stream, struct span start, int fd)
{
	AUTO(free) uint8_t *buffer = memory_new_raw(BLOCK_SIZE, 1);
	if (!buffer)
		return error_no_memory();

	for (struct span bytes = start; bytes.size;) {
		int problem = io_write(fd, bytes.data, bytes.size);
		if (problem)
			return error_temporary_file(problem);
		bytes.data = buffer;
		TRY(byte_source_read(stream, buffer, BLOCK_SIZE, &bytes.size));
	}
	return NULL;
}

// The file layout has its features at the end, so it cannot be converted as it streams by.
static struct error *spool(struct opening *opening, struct input_part *part, struct span start)
{
	struct input *input = opening->input;
	if (opening->lacks_address_space) // a copy would be no easier to map
		return error_wrap(error_no_memory(), "it cannot be mapped");

	int fd = -1, problem = io_open_temporary(&fd);
	if (problem)
		return error_temporary_file(problem);

	struct error *err = copy_stream(input->stream, start, fd);
	problem = err ? 0 : shortage_note(mapped_file_from_descriptor(fd, &part->file));
	close(fd);
	if (err || problem)
		return err ? err : error_temporary_file(problem);
	input->damage = byte_source_damage(input->stream);
	input->size = part->file.bytes.size;
	byte_source_free(TAKE(input->stream));
	return read_lone_header(opening, part);
}

static struct error *open_stream(struct opening *opening, struct input_part *part, int fd)
{
	uint8_t header[FOREIGN_MAGIC_REACH];
	struct span start = { header, 0 };
	bool is_pipe = false;

	TRY(byte_source_open(fd, &opening->input->stream));
	TRY(byte_source_read(opening->input->stream, header, PIPE_HEADER_SIZE, &start.size));

	const char *damage = byte_source_damage(opening->input->stream);
	if (damage && start.size < PIPE_HEADER_SIZE)
		return error_new("%s", damage);
	if (!header_has_magic(start)) {
		size_t more = 0;

		byte_source_feed(opening->input->stream)->patience = NANOSECONDS_PER_SECOND / 10;
		TRY(byte_source_read(opening->input->stream, header + start.size,
				     sizeof(header) - start.size, &more));
		start.size += more;
	}
	TRY(header_identify(start, &opening->recording->big_endian, &is_pipe));
	part->data.offset = PIPE_HEADER_SIZE;
	return is_pipe ? NULL : spool(opening, part, start);
}

static void note_file(struct opening *opening, const char *path, const struct stat *status)
{
	struct statx extended;

	opening->input->size += (uint64_t)status->st_size;
	opening->recording->modification_time = nanoseconds_of(status->st_mtim);
	if (!statx(AT_FDCWD, path, 0, STATX_BTIME, &extended) && (extended.stx_mask & STATX_BTIME))
		opening->recording->creation_time = nanoseconds_of(
			(struct timespec){ extended.stx_btime.tv_sec, extended.stx_btime.tv_nsec });
}

static struct error *open_descriptor(struct opening *opening, int fd, const char *path)
{
	struct input_part *part = add_part(opening);
	struct stat status;

	if (!part)
		return error_no_memory();
	if (fstat(fd, &status))
		return error_of_file(errno);
	if (!S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR) != 0)
		return open_stream(opening, part, fd);

	note_file(opening, path, &status);

	// Some file systems cannot map, and a limit on address space may forbid it.
	int problem = mapped_file_from_descriptor(fd, &part->file);
	opening->lacks_address_space = problem == ENOMEM;
	if (problem || byte_source_is_packed(part->file.bytes)) {
		mapped_file_close(&part->file);
		return open_stream(opening, part, fd);
	}
	part->file.path = memory_strdup(path);
	return read_lone_header(opening, part);
}

static struct error *map_part(struct opening *opening, const char *folder, const char *name,
			      struct input_part **ret)
{
	struct input_part *part = add_part(opening);
	AUTO(free) char *path = memory_format("%s/%s", folder, name);
	if (!part || !path)
		return error_no_memory();

	int problem = mapped_file_open(path, &part->file);
	if (problem == ENOENT && opening->input->parts.count == 1)
		return error_new(
			"it is a directory, but not a perf recording: it has no file \"data\"");
	if (problem)
		return error_wrap(error_of_file(problem), "%s", name);
	part->name = text_basename(part->file.path);
	part->data.bytes = part->file.bytes;
	*ret = part;
	return NULL;
}

static int is_record_file(const struct dirent *entry)
{
	if (!text_starts_with(entry->d_name, "data."))
		return false;

	const char *number = entry->d_name + strlen("data.");
	return *number && !number[strspn(number, "0123456789")];
}

// perf numbers them from 0, and keeps even the empty ones.
static void warn_of_gaps(struct opening *opening)
{
	const struct input *input = opening->input;
	uint64_t expected = 0;

	for (size_t i = 1; i < input->parts.count; i++) {
		uint64_t number = strtoull(input->parts.items[i]->name + strlen("data."), NULL, 10);
		if (number == expected + 1)
			warnings_add(opening->warnings, &missing_part, "data.%" PRIu64, expected);
		else if (number > expected)
			warnings_add(opening->warnings, &missing_part,
				     "data.%" PRIu64 " to data.%" PRIu64, expected, number - 1);
		expected = MAX(expected, number + 1);
	}
}

static struct error *map_record_files(struct opening *opening, const char *folder)
{
	struct dirent **entries;
	struct error *err = NULL;
	int count = scandir(folder, &entries, is_record_file, versionsort);
	if (count < 0)
		return error_system(errno, "cannot list it");

	for (int i = 0; i < count; i++) {
		struct input_part *part = NULL;
		if (!err)
			err = map_part(opening, folder, entries[i]->d_name, &part);
		if (part)
			opening->input->size += part->file.bytes.size;
		free(entries[i]);
	}
	free(entries);
	return err;
}

static struct error *open_directory(struct opening *opening, const char *folder)
{
	struct recording *recording = opening->recording;
	struct input_part *header = NULL;

	struct error *err = map_part(opening, folder, "data", &header);
	if (!header)
		return err;
	note_file(opening, header->file.path, &header->file.status);
	TRY(read_mapped_header(opening, header));

	const char *kcore_folder = arena_format(&recording->arena, "%s/kcore_dir", folder);
	if (kcore_folder && !access(kcore_folder, F_OK))
		recording->kcore_folder = kcore_folder;
	TRY(map_record_files(opening, folder));
	warn_of_gaps(opening);
	return NULL;
}

struct error *input_open(struct input *input, const char *path, struct recording *recording,
			 struct warnings *warnings)
{
	struct opening opening = { input, recording, .warnings = warnings };
	struct stat status;

	*input = (struct input){ .owned_fd = -1 };
	if (is_standard_stream(path))
		return open_descriptor(&opening, STDIN_FILENO, "/proc/self/fd/0");
	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return open_directory(&opening, path);
	input->owned_fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->owned_fd < 0)
		return error_of_file(errno);
	TRY(open_descriptor(&opening, input->owned_fd, path));
	if (!input->stream) {
		close(input->owned_fd);
		input->owned_fd = -1;
	}
	return NULL;
}

void input_close(struct input *input)
{
	for (size_t i = 0; i < input->parts.count; i++)
		mapped_file_close(&input->parts.items[i]->file);
	free(input->parts.items);
	byte_source_free(input->stream);
	if (input->owned_fd >= 0)
		close(input->owned_fd);
}

struct error *input_check_unchanged(const struct input *input)
{
	for (size_t i = 0; i < input->parts.count; i++) {
		if (mapped_file_changed(&input->parts.items[i]->file))
			return error_new("it shrank or was rewritten while it was being read");
	}
	return NULL;
}
