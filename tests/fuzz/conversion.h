// Converts bytes as the command would, and writes the profile to memory.
#pragma once

#include "harness.h"

// `choices` stands for the flags. Returns the number of samples, which is 0 after an error.
uint64_t fuzz_convert(struct span recording, uint8_t choices);
