// Tells the kinds of file that we write from all others, by their first bytes.
#pragma once

#include "formats/format.h"

// How every report begins.
#define REPORT_FORMAT_NAME "perf2pprof-report"

// Without -f, an output replaces only an earlier one of its own kind, in whatever format.
enum output_kind {
	OUTPUT_FOREIGN,
	OUTPUT_PROFILE,
	OUTPUT_REPORT,
	OUTPUT_BINARY, // for --disasm-for; any ELF file passes, since its name tells the build
};

struct output_type {
	enum output_kind kind;
	const struct output_format *format; // NULL unless it is a profile
};

struct output_type earlier_output_type(struct span content, const char *path);

static inline bool output_type_is_binary(struct output_type type)
{
	return type.format && type.format->is_binary;
}
