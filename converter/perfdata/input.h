// Opening a recording, whatever it is stored as, and reading its header.
#pragma once

#include "perfdata/block.h"
#include "perfdata/byte_source.h"
#include "perfdata/file_header.h"

// A run of records: the data section of a file, a data.N file, or the rest of a pipe.
struct input_part {
	const char *name; // within a directory, else NULL
	struct mapped_file file;
	struct block block;
	struct data_section data;
};

struct input {
	struct {
		struct input_part **items;
		size_t count, capacity;
	} parts;
	struct byte_source *stream; // supplies the only part, unless that is mapped
	const char *damage;	    // why a file that was compressed whole ended early
	uint64_t size;		    // 0 if unknown
	int owned_fd;
};

// `path` is a file or a directory, or "-" for standard input. Close the input even after an error.
MUST_USE struct error *input_open(struct input *input, const char *path,
				  struct recording *recording, struct warnings *warnings);
void input_close(struct input *input);

// An error if a mapped part has been cut or rewritten since it was opened.
MUST_USE struct error *input_check_unchanged(const struct input *input);
