// Decides who called the last frame of a cut stack, and who called that.
#pragma once

#include "joining/evidence.h"

enum {
	MAX_JOINED_STEPS = 2048 // each is judged anew for every sample
};

// `stack` is a copy of the trail of the witness `cut`, with room for MAX_JOINED_STEPS more. Adds
// the callers that can be trusted.
void callers_add(const struct evidence *evidence, uint32_t cut, struct trail *stack);
