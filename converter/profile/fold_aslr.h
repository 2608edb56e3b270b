// Gives each binary one address, wherever the processes that ran it had it loaded.
#pragma once

#include "profile/transfer.h"

struct binary_home {
	uint64_t start;
	const char *file;
};

// The address and path chosen for each part of a binary met so far. A zeroed struct is empty.
struct binary_homes {
	INTERNER_OF(struct binary_home) homes;
	struct interner texts;
};

// Where each mapping of `profile` goes, by id: to its binary's home, which the lowest address
// founds. Free the result; it is NULL when memory ran out.
struct placement *binary_homes_place(struct binary_homes *homes, const struct profile *profile);
void binary_homes_release(struct binary_homes *homes);

// Replaces the profile, unless it fails.
MUST_USE struct error *profile_fold_aslr(struct profile **profile);
