// The forms in which a finished profile can be written.
//
// A format is one file that defines a `struct output_format`, declared below and listed in
// format.c. --format, --help, the names of outputs and the rules for replacing a file all follow
// from that list.
//
//     autofdo.c         LLVM's sample profile
//     folded.c          stacks as lines of text
//     pprof.c           gzipped profile.proto, which takes several steps:
//       numbering.c       ids and an order of samples that follow from content alone
//       pprof_writer.c    the message, encoded in pieces and in parallel
//       sample_encoder.c  the pieces that hold samples
//       gzip.c            the pieces as one gzip member
#pragma once

#include "base/cursor.h"
#include "base/pool.h"
#include "profile/profile.h"

enum {
	FORMAT_EXAMINED_SIZE = 1 << 16, // how much of a file is worth reading to recognize it
	FORMAT_LIST_SIZE = 256,
};

struct output_format {
	const char *name;      // as --format spells it
	const char *extension; // with its dot
	bool is_binary;	       // and so never sent to a terminal
	bool is_for_compiler;  // it takes a profile of executions (profile/executions.h)

	// Equal profiles give equal bytes, whatever their ids and the number of threads. A limit is
	// reported before anything is written. An error leaves naming the file to the caller.
	struct error *(*write)(const struct profile *profile, struct pool *pool, int fd);
	// Whether a file, which is not empty, is in this format. Such a file is replaced without
	// -f, so when in doubt it is not.
	bool (*recognize)(struct span content, const char *path);
};

extern const struct output_format pprof_format, folded_format, autofdo_format;

const struct output_format *output_format_default(void);
// The one to suggest for a terminal.
const struct output_format *output_format_textual(void);
// These two give NULL if there is none.
const struct output_format *output_format_named(const char *name);
const struct output_format *output_format_recognize(struct span content, const char *path);
// Writes "a, b or c" into `list`, with `default_note` after the default's name, and returns it.
const char *output_format_list(const char *default_note, char list[FORMAT_LIST_SIZE]);
