// A file being written, which gets its name only when it is complete.
#pragma once

#include "cli/destination.h"
#include "cli/interrupt.h"

// A zeroed struct is closed. It must not move while it is open.
struct output {
	const struct destination *destination; // NULL when closed
	int fd;
	char *temporary_path;
	struct doomed_file temporary; // its path is set while a file has that name
};

// Errors name the destination, which is borrowed.
MUST_USE struct error *output_open(struct output *output, const struct destination *destination);
MUST_USE struct error *output_commit(struct output *output);
// Unless the output was committed, this leaves no trace of it.
void output_close(struct output *output);
