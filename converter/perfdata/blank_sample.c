#include "perfdata/sample.h"

// Copying this is quicker than the string instruction that compilers zero so large a struct with.
// It stands apart so that they cannot turn the copy back into that.
const struct sample blank_sample = { .pid = UINT32_MAX, .tid = UINT32_MAX, .cpu = UINT32_MAX };
