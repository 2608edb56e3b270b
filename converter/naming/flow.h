// Estimates how often each instruction of a function ran, from where its time went.
//
// Instructions differ a hundredfold in the time that they take, but two facts tie them together.
// Those of a basic block all run equally often, and a block is entered and left as often as it
// runs. So each block begins with the mean of its instructions, and is then drawn towards what
// flows into it and out of it:
//
//     block     sampled   estimated
//     if           90        100
//       then      150         85       it missed the cache
//       else       20         15
//     after         0        100       too short to be hit
#pragma once

#include "naming/listing.h"

// `weights` has one for each of the function's instructions, and gets the estimates, on the same
// scale. False when memory ran out.
MUST_USE bool flow_estimate(const struct code_listing *listing,
			    const struct listed_function *function, uint64_t *weights);
