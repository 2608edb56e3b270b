// Arithmetic that C lacks.
#pragma once

#include <stdint.h>
#include <time.h>

#define NANOSECONDS_PER_SECOND INT64_C(1000000000)

// Spreads nearby numbers far apart, best in the upper bits; no two give the same result. The factor
// is 2^64 divided by the golden ratio.
static inline uint64_t scatter(uint64_t value)
{
	return value * UINT64_C(0x9e3779b97f4a7c15);
}

// Sums of untrusted numbers stop at the limits instead of wrapping.
static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return b > UINT64_MAX - a ? UINT64_MAX : a + b;
}

static inline int64_t saturating_add_signed(int64_t a, int64_t b)
{
	int64_t sum;

	if (__builtin_add_overflow(a, b, &sum))
		return b > 0 ? INT64_MAX : INT64_MIN;
	return sum;
}

static inline int64_t saturate_to_signed(uint64_t value)
{
	return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

// 0 for a time before the epoch, or too far after it.
static inline int64_t nanoseconds_of(struct timespec time)
{
	if (time.tv_sec <= 0 || time.tv_sec >= INT64_MAX / NANOSECONDS_PER_SECOND)
		return 0;
	return time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec;
}

// For measuring how long something takes. No output may depend on it.
static inline int64_t nanoseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return nanoseconds_of(now);
}
