// Decides whether a path may be written, and how.
#pragma once

#include <sys/types.h>

#include "base/interner.h"
#include "cli/earlier_output.h"
#include "cli/options.h"

// What holds for all the outputs of a run. Read-only once made.
struct output_rules {
	const struct options *options;
	struct interner inputs; // the identities of the files that the run reads
};

MUST_USE struct error *output_rules_init(struct output_rules *rules, const struct options *options);
void output_rules_release(struct output_rules *rules);

struct output_request {
	const char *path; // "-" is standard output
	struct output_type type;
	bool is_named_by_recording; // so it is never followed to a link's target, device or FIFO
};

enum write_method {
	WRITE_BY_RENAME,
	WRITE_IN_PLACE,
	WRITE_TO_STANDARD_OUTPUT,
};

// A zeroed struct is empty.
struct destination {
	const char *name; // for messages; borrowed
	char *path;	  // for a rename, with links resolved
	char *folder;	  // that holds `path`
	struct output_type type;
	enum write_method method;
	bool holds_earlier_output; // of the same kind and format
	bool replaces_file;
	mode_t mode; // of the file replaced
};

// An error names the path. Release the destination whatever the outcome.
MUST_USE struct error *destination_check(const struct output_rules *rules,
					 const struct output_request *request,
					 struct destination *ret);
void destination_release(struct destination *destination);

// Makes the folder and those above it.
MUST_USE struct error *destination_make_folder(const char *path);
