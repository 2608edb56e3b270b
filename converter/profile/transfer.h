// Copies samples, and all that they refer to, from one profile into another.
#pragma once

#include "profile/profile.h"

// Where a mapping goes: the same file and offset at another address, perhaps under another path.
struct placement {
	uint64_t start, instance;
	const char *file;
	// If not 0, the instance for a location that the target already holds with other lines.
	uint64_t rival_instance;
};

struct transfer {
	const struct profile *from;
	const struct placement *placements; // by mapping id; NULL to move nothing
	const uint32_t *columns;	    // the target's column for each; NULL for the same
	uint32_t dropped_labels[2];	    // keys, as strings of `from`

	struct profile *to;
	uint32_t generation;
	struct copied *strings, *mappings, *functions, *locations, *label_sets;
	struct arena arena;
	struct {
		uint32_t *items;
		size_t count, capacity;
	} stack;
	struct {
		struct profile_line *items;
		size_t count, capacity;
	} lines;
	struct {
		struct profile_label *items;
		size_t count, capacity;
	} labels;
	int64_t *values;
};

// Set the members before `to` first, and zero the rest. A transfer may be aimed at one profile
// after another, at no cost in the size of `from`. Running out of memory sets the target's
// `failed`.
void transfer_aim(struct transfer *transfer, struct profile *to);
void transfer_sample(struct transfer *transfer, size_t index);
// Gives the target's id for a label set.
uint32_t transfer_labels(struct transfer *transfer, uint32_t id);
// Every sample, and every mapping even if no sample lies in it.
void transfer_all(struct transfer *transfer);
void transfer_release(struct transfer *transfer);

// A profile with the columns, period and times of `model`, and nothing in it. The caller fills in
// the extra columns. NULL when memory ran out.
struct profile *profile_new_like(const struct profile *model, uint32_t extra_columns);
