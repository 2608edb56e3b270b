// What the machine that we run on can supply, when it is the one that was recorded.
#pragma once

#include "binary/elf_file.h"

// Our own vDSO. Returns what elf_file_open() does.
int host_open_vdso(struct elf_file **ret);

// Whether process `pid` is alive and sees another file than we do at `path`, as in a container.
bool host_process_sees_other_file(uint32_t pid, const char *path);
// Whether it maps a file by that name now: its number may have passed to another process.
bool host_process_maps(uint32_t pid, const char *path);
