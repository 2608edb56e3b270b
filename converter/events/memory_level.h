// Where in the memory hierarchy an access was served.
#pragma once

#include <stdint.h>

enum {
	MEMORY_LEVEL_SIZE = 48
};

// Writes "L1 hit", "remote RAM hit" and so on for a sample's data source; "" if it does not say.
void memory_level_describe(uint64_t data_source, char text[MEMORY_LEVEL_SIZE]);
