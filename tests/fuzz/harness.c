#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/poison.h"
#include "base/shortage.h"

enum {
	MAX_CPU_SECONDS = 5 // not of wall time, which a busy machine would exceed
};

void fuzz_fail(const char *promise)
{
	fprintf(stderr, "broken promise: %s\n", promise);
	abort();
}

void require_success(struct error *err)
{
	if (err)
		fuzz_fail(error_message(err));
}

static void on_time_up(int number)
{
	static const char message[] = "broken promise: an input takes little CPU time\n";

	(void)number;
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over((struct span){ data, size }, false);
	const struct shortage_mark mark = shortage_mark();

	signal(SIGPROF, on_time_up);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = MAX_CPU_SECONDS }, NULL);
	fuzz_one(&in);
	setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL);
	REQUIRE(!shortage_since(mark));
	return 0;
}

// The linker sends the converter's mmap and munmap here, so that ASan sees a read past the end of a
// file even within its last page.
// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
__typeof__(mmap) __real_mmap64, __wrap_mmap64;
__typeof__(munmap) __real_munmap, __wrap_munmap;

void *__wrap_mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	char *start = __real_mmap64(address, size, protection, flags, fd, offset);

	if (start != MAP_FAILED && fd >= 0)
		POISON(start + size, -size % (size_t)getpagesize());
	return start;
}

int __wrap_munmap(void *address, size_t size)
{
	UNPOISON((char *)address + size, -size % (size_t)getpagesize());
	return __real_munmap(address, size);
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)

// libFuzzer counts the coverage of only those libraries that are there when it starts.
__attribute__((constructor)) static void load_plugins_early(void)
{
	fuzz_plugins();
}

const struct plugin_set *fuzz_plugins(void)
{
	static struct plugin_set *plugins;

	if (!plugins)
		require_success(plugin_set_load(NULL, 0, &plugins));
	return plugins;
}

struct pool *fuzz_pool(void)
{
	static struct pool *pool;

	if (!pool)
		require_success(pool_new(1, &pool));
	return pool;
}

const struct p2p_arch *fuzz_choose_arch(struct cursor *in)
{
	// The second byte has the word size, the machine's ninth bit, and the flag of MIPS's n32.
	const unsigned low = cursor_u8(in), rest = cursor_u8(in);

	REQUIRE(plugin_set_entry(fuzz_plugins(), 0));
	return plugin_set_for_elf(fuzz_plugins(), (rest & 1) << 8 | low, rest & 8 ? 8 : 4,
				  rest & 0x20);
}

void scratch_file_fill(struct scratch_file *file, struct span bytes)
{
	if (!*file->path) {
		file->fd = memfd_create("scratch", MFD_CLOEXEC);
		snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
	}
	REQUIRE(!ftruncate(file->fd, 0) && !lseek(file->fd, 0, SEEK_SET));
	REQUIRE(!io_write(file->fd, bytes.data, bytes.size));
}

void queries_spread(struct symbol_query *queries, uint64_t start, uint64_t step)
{
	step = MIN(MAX(step, 1), UINT64_MAX / QUERY_COUNT);
	start = MIN(start, UINT64_MAX - step * (QUERY_COUNT - 1));
	for (size_t i = 0; i < QUERY_COUNT; i++)
		queries[i] = (struct symbol_query){ .address = start + i * step };
}

void text_check(const char *text)
{
	volatile size_t size = text ? strlen(text) : 0;

	(void)size;
}

void queries_check(const struct symbol_query *queries)
{
	for (size_t i = 0; i < QUERY_COUNT; i++) {
		for (size_t depth = 0; depth < queries[i].frame_count; depth++) {
			const struct source_frame *frame = &queries[i].frames[depth];

			REQUIRE(frame->name && frame->system_name && frame->file);
			text_check(frame->name);
			text_check(frame->system_name);
			text_check(frame->file);
		}
	}
}
