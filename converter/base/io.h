// Whole reads and writes on descriptors. Each int result is 0 or an errno value.
#pragma once

#include <stddef.h>

#include "base/error.h"

// Whether a path stands for standard input or output. It may be NULL.
static inline bool is_standard_stream(const char *path)
{
	return path && path[0] == '-' && !path[1];
}

// Stops early only at the end of the input.
int io_read(int fd, void *buffer, size_t size, size_t *got);
// For a file that a recording leads to: some of the kernel's look regular, but wait for events.
int io_read_without_waiting(int fd, void *buffer, size_t size, size_t *got);
int io_write(int fd, const void *data, size_t size);
// A nameless file in io_temporary_folder(), which vanishes when it is closed.
int io_open_temporary(int *fd);
const char *io_temporary_folder(void);
// Words a failure to make or use such a file.
RETURNS_ERROR struct error *error_temporary_file(int number);
