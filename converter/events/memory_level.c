#include "events/memory_level.h"

#include <stdbool.h>
#include <stdio.h>

#include "base/macros.h"

// A data source gives the level twice: as a set of bits, and since Linux 4.14 as a number.
enum {
	HIT_BIT = 6,
	MISS_BIT = 7,
	FIRST_LEVEL_BIT = 8,
	NUMBER_SHIFT = 33,
	NUMBER_MASK = 15,
	REMOTE_BIT = 37,
};

// The fields are those of union perf_mem_data_src in Linux's include/uapi/linux/perf_event.h. The
// number is preferred, since it knows more levels.
void memory_level_describe(uint64_t data_source, char text[MEMORY_LEVEL_SIZE])
{
	static const char *const by_number[NUMBER_MASK + 1] = {
		[1] = "L1",	[2] = "L2",   [3] = "L3",	[4] = "L4",    [5] = "L2 MHB",
		[6] = "MSC",	[7] = "L0",   [8] = "uncached", [9] = "CXL",   [10] = "I/O",
		[11] = "cache", [12] = "LFB", [13] = "RAM",	[14] = "PMEM",
	};
	static const char *const by_bit[] = {
		"L1",	      "LFB",	      "L2",	      "L3",  "RAM",	 "remote RAM",
		"remote RAM", "remote cache", "remote cache", "I/O", "uncached",
	};
	const char *level = by_number[data_source >> NUMBER_SHIFT & NUMBER_MASK];
	bool is_remote = level && (data_source >> REMOTE_BIT & 1);
	const char *outcome = data_source >> MISS_BIT & 1  ? " miss"
			      : data_source >> HIT_BIT & 1 ? " hit"
							   : "";

	for (unsigned i = 0; !level && i < COUNT_OF(by_bit); i++) {
		if (data_source >> (FIRST_LEVEL_BIT + i) & 1)
			level = by_bit[i];
	}
	*text = '\0';
	if (level)
		snprintf(text, MEMORY_LEVEL_SIZE, "%s%s%s", is_remote ? "remote " : "", level,
			 outcome);
}
