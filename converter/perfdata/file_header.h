// The start of a recording, and for the file layout the tables that it points to.
//
// There are three layouts (Linux's tools/perf/util/header.c and data.c). A section is a u64 offset
// and a u64 size. A file:
//
//       0  "PERFILE2", reversed by a big-endian writer
//       8  size of the header: 104, or 72 without the bitmap
//      16  size of an entry of the attr table
//      24  section ---> attr table: for each event | attr | section ---> its sample ids |
//      40  section ---> records, back to back
//      56  section      unused
//      72  bitmap of 256 features
//          ...
//          after the records, for each bit that is set | section ---> the feature |
//
// A pipe, whose attrs and features come as records among the others. It is often saved in a file,
// so only the 16 tells:
//
//       0  "PERFILE2"
//       8  16
//      16  records, to the end
//
// A directory (tools/perf/Documentation/perf.data-directory-format.txt):
//
//     data        in file layout
//     data.N      with --threads: bare records without a header, one file for each ring buffer
//     kcore_dir/  with --kcore: copies of the kernel's kallsyms, modules and kcore
#pragma once

#include "perfdata/recording.h"

enum {
	PIPE_HEADER_SIZE = 16
};

// Whether these first bytes, however few, are those of some recording.
bool header_has_magic(struct span start);
// Needs PIPE_HEADER_SIZE bytes, if there are so many. More may tell what else the file is.
MUST_USE struct error *header_identify(struct span start, bool *big_endian, bool *is_pipe);

// perf writes the size last. If it is killed, the size stays 0 and the records run to the file's
// end.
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
