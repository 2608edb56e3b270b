#include "binary/host.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/io.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "binary/elf_notes.h"

DEFINE_AUTO(fclose, FILE)

enum {
	KERNEL_FILE_SIZE = 8192
};

// The start of a file that the kernel makes up, followed by a NUL. Returns its size, 0 on failure.
static size_t read_kernel_file(const char *path, char text[KERNEL_FILE_SIZE])
{
	size_t size = 0;
	int fd;

	if (path && !file_open_regular(path, &fd)) {
		if (io_read(fd, text, KERNEL_FILE_SIZE - 1, &size))
			size = 0;
		close(fd);
	}
	text[size] = '\0';
	return size;
}

static struct build_id id_in_notes(const char *path)
{
	char notes[KERNEL_FILE_SIZE];
	size_t size = read_kernel_file(path, notes);

	return elf_notes_build_id((struct span){ (uint8_t *)notes, size }, HOST_IS_BIG_ENDIAN);
}

struct build_id host_kernel_id(void)
{
	return id_in_notes("/sys/kernel/notes");
}

bool recorded_machine_is_host(const struct recorded_machine *machine)
{
	struct build_id running = machine->kernel_id.size ? host_kernel_id() : machine->kernel_id;
	struct utsname host;

	if (running.size)
		return build_id_matches(&machine->kernel_id, &running);
	return machine->host_name && machine->kernel_release && !uname(&host) &&
	       !strcmp(machine->host_name, host.nodename) &&
	       !strcmp(machine->kernel_release, host.release);
}

struct build_id host_module_id(const char *name)
{
	AUTO(free) char *path = memory_format("/sys/module/%s/notes/.note.gnu.build-id", name);

	return id_in_notes(path);
}

// The kernel maps the whole file, which ends with its section headers. Nothing else gives its size.
int host_open_vdso(struct elf_file **ret)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return ENOENT;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = memory_new_raw(size, 1);
	return copy ? elf_file_adopt("[vdso]", memcpy(copy, header, size), size, ret) : ENOMEM;
}

// The start time is field 22 of /proc/PID/stat, in clock ticks since boot. The name, field 2, may
// hold blanks and brackets, so the count begins at the last ')'.
bool host_process_predates(uint32_t pid, int64_t end_time)
{
	enum {
		FIELDS_FROM_NAME_TO_START = 20,
		CLOCK_SLACK_SECONDS = 60, // a file server has a clock of its own
	};
	AUTO(free) char *path = memory_format("/proc/%" PRIu32 "/stat", pid);
	char text[KERNEL_FILE_SIZE];
	const char *field = read_kernel_file(path, text) ? strrchr(text, ')') : NULL;
	struct timespec uptime;

	for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
		field = strchr(field + 1, ' ');
	if (!field || !end_time || clock_gettime(CLOCK_BOOTTIME, &uptime))
		return field;

	int64_t start =
		time(NULL) - uptime.tv_sec + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK);
	return start <= end_time / NANOSECONDS_PER_SECOND + CLOCK_SLACK_SECONDS;
}

// It is the last number on the NSpid line.
uint32_t host_process_own_pid(uint32_t pid)
{
	AUTO(free) char *path = memory_format("/proc/%" PRIu32 "/status", pid);
	char status[KERNEL_FILE_SIZE];
	const char *line = read_kernel_file(path, status) ? strstr(status, "\nNSpid:\t") : NULL;
	const char *tab = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;

	return tab ? (uint32_t)strtoul(tab, NULL, 10) : pid;
}

bool host_process_sees_other_file(uint32_t pid, const char *path)
{
	AUTO(free) char *inside = memory_format(PROCESS_ROOT_FORMAT "%s", pid, path);
	struct stat theirs, ours;

	if (!inside || stat(inside, &theirs))
		return false;
	return stat(path, &ours) || ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino;
}

bool host_process_maps(uint32_t pid, const char *path)
{
	AUTO(free) char *maps_path = memory_format("/proc/%" PRIu32 "/maps", pid);
	AUTO(fclose) FILE *maps = maps_path ? fopen(maps_path, "re") : NULL;
	char line[PATH_MAX + 256];

	if (!maps)
		shortage_note(errno);
	while (maps && fgets(line, sizeof(line), maps)) {
		line[strcspn(line, "\n")] = '\0';
		const char *name = strchr(line, '/');
		if (name && !strcmp(name, path))
			return true;
	}
	return false;
}
