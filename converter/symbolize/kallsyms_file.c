#include "symbolize/kallsyms_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/huge.h"
#include "base/io.h"
#include "base/lock.h"
#include "base/mapped_file.h"
#include "base/shortage.h"

enum {
	READ_SIZE = 32 << 10,
	WRITER_WAIT_MS = 1000, // for a named pipe's writer, started along with us, to open it
	MAX_SHARED_FILES = 8,  // a batch from many kernels must not keep all their lists
};

// The file from its start. Each stage has its own copy, since lists point into it.
struct stage {
	struct buffer text;
	struct mapped_file mapping; // in place of `text`
	struct kallsyms list;
};

struct kallsyms_file {
	pthread_mutex_t mutex;
	char *path;
	int fd; // open between stages: procfs seeks by formatting all that comes before
	int problem;
	bool is_shared, is_pipe, may_map, at_end;
	struct stage stages[KALLSYMS_ALL + 1];
	struct stage *latest;
};

struct shared_files {
	pthread_mutex_t mutex;
	struct kallsyms_file *files[MAX_SHARED_FILES];
};

static struct kallsyms_file *file_new(const char *path)
{
	AUTO(free) char *copy = memory_strdup(path);
	struct kallsyms_file *file = copy ? memory_new(1, sizeof(*file)) : NULL;

	if (file) {
		pthread_mutex_init(&file->mutex, NULL);
		file->path = TAKE(copy);
		file->fd = -1;
	}
	return file;
}

static void stop_reading(struct kallsyms_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}

static void forget_contents(struct kallsyms_file *file, struct stage *stage)
{
	stop_reading(file);
	kallsyms_release(&stage->list);
	buffer_release(&stage->text);
	mapped_file_close(&stage->mapping);
	*stage = (struct stage){ 0 };
}

static void file_free(struct kallsyms_file *file)
{
	for (size_t i = 0; i < COUNT_OF(file->stages); i++)
		forget_contents(file, &file->stages[i]);
	pthread_mutex_destroy(&file->mutex);
	free(file->path);
	free(file);
}

static void *shared_files_new(void)
{
	AUTO(free) struct shared_files *shared = memory_new(1, sizeof(*shared));
	if (!shared)
		return NULL;

	shared->files[0] = file_new(KALLSYMS_RUNNING_PATH); // the slowest is sure of a place
	if (!shared->files[0])
		return NULL;
	shared->files[0]->is_shared = true;
	pthread_mutex_init(&shared->mutex, NULL);
	return TAKE(shared);
}

static void shared_files_free(void *attached)
{
	struct shared_files *shared = attached;

	for (size_t i = 0; i < MAX_SHARED_FILES && shared->files[i]; i++)
		file_free(shared->files[i]);
	pthread_mutex_destroy(&shared->mutex);
	free(shared);
}

static struct kallsyms_file *share(struct shared_files *shared, const char *path)
{
	LOCK_SCOPE(&shared->mutex);

	for (size_t i = 0; i < MAX_SHARED_FILES; i++) {
		struct kallsyms_file **slot = &shared->files[i];

		if (!*slot) {
			*slot = file_new(path);
			if (*slot)
				(*slot)->is_shared = true;
			return *slot;
		}
		if (!strcmp((*slot)->path, path))
			return *slot;
	}
	return file_new(path);
}

struct kallsyms_file *kallsyms_file_open(struct binary_store *store, const char *path)
{
	static const struct store_attachment kind = { shared_files_new, shared_files_free };
	struct shared_files *shared = store ? binary_store_attach(store, &kind) : NULL;

	return shared ? share(shared, path) : file_new(path);
}

void kallsyms_file_close(struct kallsyms_file *file)
{
	if (file && !file->is_shared)
		file_free(file);
}

const char *kallsyms_file_path(const struct kallsyms_file *file)
{
	return file->path;
}

void kallsyms_file_allow_mapping(struct kallsyms_file *file)
{
	LOCK_SCOPE(&file->mutex);

	file->may_map = true;
}

static int read_more(struct kallsyms_file *file, struct buffer *text, size_t size)
{
	size_t got;

	if (size > KALLSYMS_MAX_SIZE - text->count)
		return EFBIG;
	if (!text->items) {
		text->items = memory_new_filled(size);
		text->capacity = text->items ? size : 0;
	}
	if (!ARRAY_RESERVE(text, text->count + size))
		return ENOMEM;

	int result = (file->is_pipe ? io_read : io_read_without_waiting)(
		file->fd, text->items + text->count, size, &got);
	text->count += got;
	file->at_end = !result && got < size;
	return result;
}

// Only procfs, which states no size, is worth stopping short in.
static int read_until(struct kallsyms_file *file, struct stage *stage, enum kallsyms_extent extent)
{
	static const char end_of_text[] = " _etext\n";
	struct buffer *text = &stage->text;
	struct stat status;

	if (fstat(file->fd, &status))
		return errno;
	if (file->may_map && status.st_size && status.st_size < KALLSYMS_MAX_SIZE) {
		file->at_end = true;
		return shortage_note(mapped_file_from_descriptor(file->fd, &stage->mapping));
	}
	if (extent == KALLSYMS_HEAD)
		return read_more(file, text, READ_SIZE);

	uint64_t size = MIN((uint64_t)status.st_size, KALLSYMS_MAX_SIZE);
	int result = size > text->count ? read_more(file, text, (size_t)size - text->count + 1) : 0;
	for (size_t searched = 0; !result && !file->at_end;) {
		if (extent == KALLSYMS_TEXT && text->count &&
		    memmem(text->items + searched, text->count - searched, end_of_text,
			   strlen(end_of_text)))
			break;
		searched = text->count - MIN(text->count, strlen(end_of_text));
		result = read_more(file, text, READ_SIZE);
	}
	return result;
}

// A pipe that nobody writes to then reads as empty, where a plain open() would wait for ever.
static int open_pipe(const char *path, int *fd)
{
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (*fd < 0)
		return shortage_note(errno);
	poll(&(struct pollfd){ .fd = *fd, .events = POLLIN }, 1, WRITER_WAIT_MS);
	return 0;
}

static int read_stage(struct kallsyms_file *file, enum kallsyms_extent extent)
{
	struct stage *stage = &file->stages[extent];
	int result = 0;

	if (!file->latest || file->fd < 0) {
		int fd;
		result = (file->is_pipe ? open_pipe : file_open_regular)(file->path, &fd);
		file->fd = result ? -1 : fd;
	} else if (!buffer_append(&stage->text, file->latest->text.items,
				  file->latest->text.count)) {
		result = ENOMEM;
	}
	if (!result)
		result = read_until(file, stage, extent);

	struct span text =
		stage->mapping.bytes.size ? stage->mapping.bytes : buffer_span(&stage->text);
	while (!file->at_end && text.data && text.size && text.data[text.size - 1] != '\n')
		text.size--;
	if (!result && !kallsyms_parse(text, &stage->list))
		result = ENOMEM;
	if (result) {
		forget_contents(file, stage);
		file->at_end = false;
		return result;
	}
	if (file->at_end)
		stop_reading(file);
	file->latest = stage;
	return 0;
}

const struct kallsyms *kallsyms_file_read(struct kallsyms_file *file, enum kallsyms_extent extent,
					  int *problem)
{
	LOCK_SCOPE(&file->mutex);

	*problem = 0;
	if (file->latest && (file->at_end || file->latest >= &file->stages[extent]))
		return &file->latest->list;

	*problem = file->problem ? file->problem : read_stage(file, extent);
	// A shortage may pass, but what was taken from a pipe is gone.
	if ((*problem != ENOMEM || file->is_pipe) && *problem != EMFILE && *problem != ENFILE)
		file->problem = *problem;
	return *problem ? NULL : &file->latest->list;
}

const struct kallsyms *kallsyms_file_read_pipe(struct kallsyms_file *file, int *problem)
{
	pthread_mutex_lock(&file->mutex);
	file->is_pipe = true;
	pthread_mutex_unlock(&file->mutex);
	return kallsyms_file_read(file, KALLSYMS_ALL, problem);
}
