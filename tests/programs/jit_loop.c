// Runs two x86-64 functions that it has made at one address, and describes them in a jitdump.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const unsigned char loop[] = {
	0x55, 0x48, 0x89, 0xe5, // push %rbp; mov %rsp, %rbp
	0xff, 0xcf, 0x75, 0xfc, // 1: dec %edi; jnz 1b
	0x5d, 0xc3,		// pop %rbp; ret
};

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void announce(FILE *dump, const void *code, const char *name, uint64_t index)
{
	const uint32_t pid = (uint32_t)getpid();
	struct {
		uint32_t kind, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t virtual_address, address, code_size, index;
	} load = { 0, 0, now(), pid, pid, (uintptr_t)code, (uintptr_t)code, sizeof(loop), index };

	load.size = (uint32_t)(sizeof(load) + strlen(name) + 1 + sizeof(loop));
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof(loop), 1, dump);
}

int main(void)
{
	const struct {
		uint32_t magic, version, size, machine, padding, pid;
		uint64_t time, flags;
	} header = { 0x4A695444, 1, sizeof(header), 62, 0, (uint32_t)getpid(), now(), 0 };
	const char *const names[] = { "first_loop", "second_loop" };
	char path[32];

	snprintf(path, sizeof(path), "jit-%u.dump", header.pid);
	FILE *dump = fopen(path, "w+");
	void *code = mmap(NULL, sizeof(loop), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!dump)
		return 1;
	fwrite(&header, sizeof(header), 1, dump);
	if (code == MAP_FAILED || mmap(NULL, sizeof(header), PROT_READ | PROT_EXEC, MAP_PRIVATE,
				       fileno(dump), 0) == MAP_FAILED)
		return fclose(dump) | 1;

	for (uint64_t i = 0; i < 2; i++) {
		memcpy(code, loop, sizeof(loop));
		announce(dump, code, names[i], i);
		((void (*)(int))code)(100000000);
	}
	return fclose(dump) != 0;
}
