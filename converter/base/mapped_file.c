#include "base/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/shortage.h"

// What the SIGBUS handler knows of one mapping. It can take no lock, hence a static table.
struct mapping_guard {
	_Atomic uintptr_t start, end;
	atomic_bool faulted;
	struct mapping_guard *next_free;
};

static struct mapping_guard guards[1 << 16]; // more than the kernel's default vm.max_map_count
static _Atomic size_t guards_used;
static size_t guard_limit;
static struct mapping_guard *free_guards;
static pthread_mutex_t guards_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction previous_action;
static uintptr_t page_size;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	uintptr_t address = (uintptr_t)info->si_addr;
	char *page = (char *)info->si_addr - address % page_size;

	(void)context;
	for (size_t i = 0, count = guards_used; i < count; i++) {
		uintptr_t start = guards[i].start, end = guards[i].end;
		if (!start || address < start || address >= end)
			continue;
		guards[i].faulted = true;
		if (mmap(page, end - (uintptr_t)page, PROT_READ,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
			return;
	}
	sigaction(number, &previous_action, NULL);
	raise(number);
}

// At vm.max_map_count the kernel says ENOMEM, to malloc too. Stopping short of it lets the error
// name the true cause.
static void find_guard_limit(void)
{
	char text[32] = "";
	int fd = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
	size_t allowed = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strtoul(text, NULL, 10)
									 : COUNT_OF(guards);

	if (fd >= 0)
		close(fd);
	guard_limit = MIN(allowed - allowed / 16, COUNT_OF(guards));
}

size_t mapped_file_limit(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_guard_limit);
	return guard_limit;
}

static struct mapping_guard *guard_new(struct span bytes)
{
	enum {
		SURELY_ALLOWED = 1024
	};
	LOCK_SCOPE(&guards_mutex);

	if (!page_size) {
		struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
		page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
		sigaction(SIGBUS, &action, &previous_action);
	}
	struct mapping_guard *guard = free_guards;
	if (guard) {
		free_guards = guard->next_free;
	} else if (guards_used < SURELY_ALLOWED || guards_used < mapped_file_limit()) {
		guard = &guards[guards_used++];
	} else {
		shortage_count(SHORTAGE_MAPPED_FILES);
		return NULL;
	}
	guard->faulted = false;
	guard->end = (uintptr_t)bytes.data + bytes.size;
	guard->start = (uintptr_t)bytes.data;
	return guard;
}

static void guard_free(struct mapping_guard *guard)
{
	LOCK_SCOPE(&guards_mutex);

	guard->start = 0;
	guard->end = 0;
	guard->next_free = free_guards;
	free_guards = guard;
}

int file_open_regular(const char *path, int *fd)
{
	struct stat status;

	if (stat(path, &status))
		return shortage_note(errno);
	if (!S_ISREG(status.st_mode))
		return FILE_NOT_REGULAR;
	*fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (*fd < 0)
		return shortage_note(errno);
	if (!fstat(*fd, &status) && S_ISREG(status.st_mode)) // it may have been swapped meanwhile
		return 0;
	close(*fd);
	return FILE_NOT_REGULAR;
}

const char *file_problem(int result)
{
	const char *meaning = strerrordesc_np(result);

	if (result == FILE_NOT_REGULAR)
		return "not a regular file";
	return meaning ? meaning : "unknown error";
}

// Tells a file that has grown from one that was rewritten with more bytes.
static bool has_same_tail(const struct mapped_file *file)
{
	size_t count = MIN(file->bytes.size, sizeof(file->tail));

	return !count || !memcmp(file->tail, file->bytes.data + file->bytes.size - count, count);
}

int mapped_file_from_descriptor(int fd, struct mapped_file *ret)
{
	*ret = (struct mapped_file){ 0 };
	if (fstat(fd, &ret->status))
		return errno;
	if (!S_ISREG(ret->status.st_mode))
		return FILE_NOT_REGULAR;
	if (!ret->status.st_size)
		return 0;

	size_t size = (size_t)ret->status.st_size;
	if ((off_t)size != ret->status.st_size)
		return EFBIG;
	size_t count = MIN(size, sizeof(ret->tail));
	if (pread(fd, ret->tail, count, (off_t)(size - count)) < 0)
		return errno;
	void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return errno;
	ret->guard = guard_new((struct span){ data, size });
	if (!ret->guard) {
		munmap(data, size);
		return ENOMEM;
	}
	ret->bytes = (struct span){ data, size };
	return 0;
}

int mapped_file_open(const char *path, struct mapped_file *ret)
{
	AUTO(free) char *copy = memory_strdup(path);
	int fd = -1, result = copy ? file_open_regular(path, &fd) : ENOMEM;

	*ret = (struct mapped_file){ 0 };
	if (result)
		return result;
	result = shortage_note(mapped_file_from_descriptor(fd, ret));
	close(fd);
	if (!result)
		ret->path = TAKE(copy);
	return result;
}

// False if its path leads nowhere now, or to another file.
static bool find_status(const struct mapped_file *file, struct stat *now)
{
	return file->path && !stat(file->path, now) && now->st_dev == file->status.st_dev &&
	       now->st_ino == file->status.st_ino;
}

static bool has_changed(const struct mapped_file *file, bool is_log)
{
	const struct stat *then = &file->status;
	struct stat now;

	if (file->guard && file->guard->faulted)
		return true;
	if (!find_status(file, &now))
		return false;
	if (now.st_size != then->st_size || is_log)
		return now.st_size < then->st_size || !has_same_tail(file);
	return now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
	       now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

bool mapped_file_changed(const struct mapped_file *file)
{
	return has_changed(file, false);
}

bool mapped_log_changed(const struct mapped_file *file)
{
	return has_changed(file, true);
}

bool mapped_log_has_grown(const struct mapped_file *file)
{
	struct stat now;

	return find_status(file, &now) && now.st_size > file->status.st_size;
}

void mapped_file_evict(const struct mapped_file *file, struct span part)
{
	if (!part.size)
		return;

	size_t slack = (size_t)(part.data - file->bytes.data) % page_size;
	madvise((void *)(part.data - slack), part.size + slack, MADV_DONTNEED);
}

void mapped_file_close(struct mapped_file *file)
{
	if (file->guard) {
		guard_free(file->guard);
		munmap((void *)file->bytes.data, file->bytes.size);
	}
	free(file->path);
	*file = (struct mapped_file){ 0 };
}
