// Taking instructions apart.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Bits `high` down to `low`, as manuals number them.
static inline uint32_t p2p_bits(uint32_t word, unsigned high, unsigned low)
{
	return word >> low & (UINT32_MAX >> (31 - (high - low)));
}

static inline bool p2p_bit(uint32_t word, unsigned index)
{
	return word >> index & 1;
}

static inline int64_t p2p_sign_extend(uint64_t value, unsigned width)
{
	uint64_t sign_bit = UINT64_C(1) << (width - 1);

	return (int64_t)(((value & (2 * sign_bit - 1)) ^ sign_bit) - sign_bit);
}

static inline uint64_t p2p_displace(uint64_t address, int64_t distance)
{
	return address + (uint64_t)distance;
}
