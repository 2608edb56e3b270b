// Divides a profile by its `pid` and `process` labels.
#pragma once

#include "profile/profile.h"

struct split_request {
	unsigned kept_labels; // as in struct selection; the two are dropped unless they are in it
	// Borrows each part, in order of pid and name. Without labels, they are -1 and "".
	struct error *(*take)(void *context, const char *process, int64_t pid,
			      const struct profile *part);
	void *context;
};

// Stops at the first error.
MUST_USE struct error *profile_split(const struct profile *profile,
				     const struct split_request *request);
