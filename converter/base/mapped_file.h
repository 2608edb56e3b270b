// Read-only files in memory, safe against FIFOs, devices and files that shrink.
//
// A mapped file holds no descriptor. Where the file has been cut, its bytes read as zeros instead
// of raising SIGBUS; ask mapped_file_changed() before trusting what was made from them.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/cursor.h"

struct mapped_file {
	struct span bytes;
	struct stat status;
	char *path; // owned; NULL if it is not known
	struct mapping_guard *guard;
	uint8_t tail[256]; // its last bytes when it was opened
};

// The functions below return 0 or an errno value, or this for a file of another kind.
enum {
	FILE_NOT_REGULAR = -1
};

// Opens a regular file without blocking; anything else is not even opened.
int file_open_regular(const char *path, int *fd);
// Says what a result of these functions means.
const char *file_problem(int result);

// How many files can be mapped at once.
size_t mapped_file_limit(void);

int mapped_file_open(const char *path, struct mapped_file *ret);
// Takes no note of a shortage, since its caller may have another way to read the file.
int mapped_file_from_descriptor(int fd, struct mapped_file *ret);
// Whether the file has been cut or rewritten in place. Growing and being replaced do no harm.
bool mapped_file_changed(const struct mapped_file *file);
// The same for a file that its writer appends to. A write sets the time before the size, so a new
// time alone says nothing.
bool mapped_log_changed(const struct mapped_file *file);
// Whether its path still leads to it, and it has grown since it was mapped.
bool mapped_log_has_grown(const struct mapped_file *file);

// The kernel maps this much of a file at one touch, at most.
enum {
	RESIDENCY_UNIT = 2 << 20
};

// Takes a part out of resident memory; it stays readable.
void mapped_file_evict(const struct mapped_file *file, struct span part);
// Harmless on a zeroed struct.
void mapped_file_close(struct mapped_file *file);
