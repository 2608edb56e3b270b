// runtime_code mappings|perf-map|jitdump COUNT: makes COUNT copies of a function and calls each.
//
// `mappings` maps this program's file once for each copy. The other two copy the function's bytes,
// as a JIT compiler would, and name each copy after its address.
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef void spin_function(unsigned rounds);

// The linker's names for the ELF header and for the bounds of the section below.
extern const ElfW(Ehdr) elf_header __asm__("__ehdr_start");
extern const char spin_start[] __asm__("__start_spin_code");
extern const char spin_end[] __asm__("__stop_spin_code");

// It refers to nothing outside itself, so it runs at any address.
__attribute__((section("spin_code"), used)) static void spin(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++)
		__asm__ volatile("");
}

static char *map_code(size_t size, int protection, int file, size_t offset)
{
	int flags = MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0);
	char *code =
		mmap(NULL, size, protection | PROT_READ | PROT_EXEC, flags, file, (off_t)offset);
	if (code == MAP_FAILED)
		err(1, "mmap");
	return code;
}

static void run_mappings(size_t count)
{
	int self = open("/proc/self/exe", O_RDONLY);
	if (self < 0)
		err(1, "/proc/self/exe");
	// GNU ld lays code out in memory as it is in the file.
	size_t offset = (uintptr_t)spin_start - (uintptr_t)&elf_header;
	size_t slack = offset % (size_t)getpagesize();
	size_t size = slack + ((uintptr_t)spin_end - (uintptr_t)spin_start);
	for (size_t i = 0; i < count; i++)
		((spin_function *)(map_code(size, 0, self, offset - slack) + slack))(100000);
	close(self);
}

static void put(FILE *file, const void *data, size_t size)
{
	if (fwrite(data, 1, size, file) != size)
		err(1, "writing the jitdump");
}

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void start_jitdump(FILE *file)
{
	enum {
		MAGIC = 0x4A695444,
		VERSION = 1,
		HEADER_SIZE = 40
	};
	uint32_t head[] = {
		MAGIC, VERSION, HEADER_SIZE, elf_header.e_machine, 0, (uint32_t)getpid()
	};
	uint64_t time_and_flags[] = { now(), 0 };
	put(file, head, sizeof(head));
	put(file, time_and_flags, sizeof(time_and_flags));
	map_code(1, 0, fileno(file), 0); // this is how a recording learns of the file
}

static void put_load(FILE *file, const char *name, const char *code, size_t size, size_t index)
{
	struct {
		uint32_t kind, record_size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t address, code_address, size, index;
	} load = { .time = now(), .address = (uintptr_t)code, .size = size, .index = index };
	load.record_size = (uint32_t)(sizeof(load) + strlen(name) + 1 + size);
	load.pid = load.tid = (uint32_t)getpid();
	load.code_address = load.address;
	put(file, &load, sizeof(load));
	put(file, name, strlen(name) + 1);
	put(file, code, size);
}

static void run_jit(size_t count, int as_jitdump)
{
	enum {
		STRIDE = 64
	}; // suite/growth.py checks the names by this
	size_t size = (uintptr_t)spin_end - (uintptr_t)spin_start;
	if (size > STRIDE)
		errx(1, "spin() is too long");

	char path[64];
	(void)snprintf(path, sizeof(path), as_jitdump ? "jit-%d.dump" : "/tmp/perf-%d.map",
		       getpid());
	FILE *file = fopen(path, "w+x");
	if (!file)
		err(1, "%s", path);
	if (as_jitdump)
		start_jitdump(file);

	char *area = map_code(count * STRIDE, PROT_WRITE, -1, 0);
	for (size_t i = 0; i < count; i++) {
		char *code = memcpy(area + i * STRIDE, spin_start, size);
		char name[32];
		(void)snprintf(name, sizeof(name), "jitted_%" PRIxPTR, (uintptr_t)code);
		if (as_jitdump)
			put_load(file, name, code, size, i);
		else if (fprintf(file, "%" PRIxPTR " %zx %s\n", (uintptr_t)code, size, name) < 0)
			err(1, "%s", path);
	}
	if (fclose(file))
		err(1, "%s", path);
	puts(path);

	__builtin___clear_cache(area, area + count * STRIDE);
	for (size_t i = 0; i < count; i++)
		((spin_function *)(area + i * STRIDE))(10000);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: runtime_code mappings|perf-map|jitdump COUNT");
	size_t count = strtoul(argv[2], NULL, 10);
	if (strcmp(argv[1], "mappings") == 0)
		run_mappings(count);
	else
		run_jit(count, strcmp(argv[1], "jitdump") == 0);
	return 0;
}
