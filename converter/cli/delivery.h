// Takes a finished profile to its file, or files, in the form that the options ask for.
#pragma once

#include "base/shortage.h"
#include "cli/destination.h"
#include "cli/outcome.h"

struct delivery {
	const struct output_rules *rules;
	const struct converter *converter;
	const char *stem;	 // names the output, unless -o does
	struct outcome *outcome; // learns the paths written
	size_t window_number;	 // from 1; then each path goes to standard output too

	// Set by delivery_prepare().
	const char *path;
	struct destination destination; // unless the profile is to be split
	struct shortage_mark mark;
};

// Finds out, before any work is done, whether the output can be written or is to be skipped.
// Release the delivery whatever the outcome.
MUST_USE struct error *delivery_prepare(struct delivery *delivery);
// Freezes the profile. Fails if memory ran out anywhere since delivery_prepare().
MUST_USE struct error *delivery_write(struct delivery *delivery, struct profile *profile);
void delivery_release(struct delivery *delivery);
