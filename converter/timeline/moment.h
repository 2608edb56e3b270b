// When a record takes effect: at its time or, among records of equal time, in the order of the
// file.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct moment {
	uint64_t time;	// 0 if the record has none
	uint64_t place; // rises from each sample to the next; other records share that of the next
};

static inline bool moment_precedes(struct moment a, struct moment b)
{
	return a.time != b.time ? a.time < b.time : a.place < b.place;
}
