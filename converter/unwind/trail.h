// What the walk through one dump saw, in a form that holds no pointers and no frame ids. From the
// trails of a thread's other samples, joining/ completes one that ran past its dump.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trail_step {
	uint64_t pc; // raw
	// The low half of the caller's stack pointer, which stays the same while the function runs.
	// 0 if it is unknown, as in the outermost frame.
	uint32_t base;
	uint16_t into_function; // how far `pc` is from the function's start; 0 if that is unknown
	bool is_interrupted;
	uint8_t end; // in the last step: enum unwind_end
};

_Static_assert(sizeof(struct trail_step) == 16, "steps are compared as bytes");

// Leaf first.
struct trail {
	struct trail_step *steps;
	uint32_t count;
};
