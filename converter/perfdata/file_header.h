// The start of a recording, and for the file layout the tables that it points to.
#pragma once

#include "perfdata/recording.h"

enum {
	PIPE_HEADER_SIZE = 16
};

// Looks at the first PIPE_HEADER_SIZE bytes, or as many as there are.
MUST_USE struct error *header_identify(struct span start, bool *big_endian, bool *is_pipe);

struct data_section {
	struct span bytes; // as much of it as the file holds
	uint64_t offset;
	bool is_unfinished;  // the recorder never wrote its size
	bool is_cut;	     // the file ends before it does
	bool has_size;	     // which the header of a file gives
	bool is_understated; // more records follow it
};

// Reads the events and features of a recording in file layout.
MUST_USE struct error *file_header_read(struct span file, struct recording *recording,
					struct warnings *warnings, struct data_section *ret);
