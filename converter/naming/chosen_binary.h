// Which of the sampled binaries the user means by --disasm-for.
#pragma once

#include "naming/context.h"
#include "naming/sources.h"

struct chosen_binary {
	struct binary *binary;
	const char *name; // the last part of its path
	bool is_kernel;
	uint64_t kernel_bias;
};

// Fails unless exactly one binary is meant, and its code was found. In a window, which may well
// lack it, there is a warning instead and `binary` is NULL.
MUST_USE struct error *chosen_binary_find(const struct naming_context *context,
					  const struct source_set *set, struct chosen_binary *ret);

// Copies of one build, as in several containers, are the same.
bool chosen_binary_is_same(const struct binary *a, const struct binary *b);
