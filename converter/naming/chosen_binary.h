// Which of the sampled binaries the user means by --disasm-for or --binary.
#pragma once

#include "naming/context.h"
#include "naming/sources.h"

struct chosen_binary {
	struct binary *binary;
	const char *path; // as recorded
	const char *name; // the last part of that
	bool is_kernel;
	uint64_t kernel_bias;
};

// Fails unless exactly one binary is meant, and its code was found. In a window, which may well
// lack it, there is a warning instead and `binary` is NULL.
MUST_USE struct error *chosen_binary_find(const struct naming_context *context,
					  const struct source_set *set, struct chosen_binary *ret);

// The same for --binary, without which it is the main program. This fails in a window too.
MUST_USE struct error *chosen_binary_for_compiler(const struct naming_context *context,
						  const struct source_set *set,
						  struct chosen_binary *ret);

// Copies of one build, as in several containers, count as well. `mapping` may be NULL.
bool chosen_binary_has(const struct chosen_binary *chosen, const struct mapping *mapping);
