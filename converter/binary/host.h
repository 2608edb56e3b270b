// What the machine that we run on can supply, when it is the one that was recorded.
//
// A pid in a recording may be another process's by now, so each use of one needs some proof.
#pragma once

#include <inttypes.h>

#include "binary/elf_file.h"

// Where the files of the process with a pid are, as it sees them.
#define PROCESS_ROOT_FORMAT "/proc/%" PRIu32 "/root"

// What a recording says of the machine that it was made on. Strings are NULL where it is silent.
struct recorded_machine {
	const char *host_name;
	const char *kernel_release;
	struct build_id kernel_id;
	int64_t end_time; // when the file was last written, in nanoseconds since the epoch; or 0
};

// Whether the running kernel is the recorded one: by build ID, else by release and host name.
bool recorded_machine_is_host(const struct recorded_machine *machine);

// The build IDs of the running kernel, and of the loaded module with this name. The size is 0 if
// it is not known.
struct build_id host_kernel_id(void);
struct build_id host_module_id(const char *name);

// Our own vDSO. Returns what elf_file_open() does.
int host_open_vdso(struct elf_file **ret);

// Whether process `pid` is alive, and began before a recording's `end_time` if that is known.
// Otherwise its number has passed to another.
bool host_process_predates(uint32_t pid, int64_t end_time);
// The number that a running process has for itself, which differs in a container; else `pid`.
uint32_t host_process_own_pid(uint32_t pid);
// Whether process `pid` is alive and sees another file than we do at `path`, as in a container.
bool host_process_sees_other_file(uint32_t pid, const char *path);
// Whether it maps a file by that name now: its number may have passed to another process.
bool host_process_maps(uint32_t pid, const char *path);
