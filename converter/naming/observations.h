// What a window's profile shows of one binary's code, at link-time addresses.
#pragma once

#include "naming/chosen_binary.h"
#include "profile/profile.h"

#define OUTSIDE UINT64_MAX // an address that is unknown, or not in the binary

enum {
	// What an average sample weighs. Much is then left of it when it is spread over a block.
	AVERAGE_WEIGHT = 1000
};

enum observation_kind {
	OBSERVED_SAMPLE, // `other` is the call that led to the function
	OBSERVED_RANGE,	 // `other` is its last instruction
	OBSERVED_BRANCH, // to `address`, from `other`
};

struct observation {
	uint32_t labels; // of the profile
	enum observation_kind kind;
	uint64_t address, other;
	uint64_t count, weight;
};

// Sorted by labels, then by address. If there are ranges, there are no samples.
struct observations {
	struct observation *items;
	size_t count, capacity;
};

// False when memory ran out. Free `items` either way.
MUST_USE bool observations_gather(const struct naming_context *context,
				  const struct source_set *set, const struct chosen_binary *chosen,
				  const struct profile *profile, struct observations *ret);
