#include "binary/host.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/io.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "binary/elf_notes.h"

DEFINE_AUTO(fclose, FILE)

static struct build_id id_in_notes(const char *path)
{
	uint8_t notes[4096];
	size_t size = 0;
	int fd;

	if (!file_open_regular(path, &fd)) {
		if (io_read(fd, notes, sizeof(notes), &size))
			size = 0;
		close(fd);
	}
	return elf_notes_build_id((struct span){ notes, size }, HOST_IS_BIG_ENDIAN);
}

bool recorded_machine_is_host(const struct recorded_machine *machine)
{
	struct build_id running =
		machine->kernel_id.size ? id_in_notes("/sys/kernel/notes") : machine->kernel_id;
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

	return path ? id_in_notes(path) : (struct build_id){ 0 };
}

int host_open_vdso(struct elf_file **ret)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return ENOENT;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = memory_new_raw(size, 1);
	return copy ? elf_file_adopt("[vdso]", memcpy(copy, header, size), size, ret) : ENOMEM;
}

bool host_process_sees_other_file(uint32_t pid, const char *path)
{
	AUTO(free) char *inside = memory_format("/proc/%" PRIu32 "/root%s", pid, path);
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
