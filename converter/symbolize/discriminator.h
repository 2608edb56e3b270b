// LLVM packs three numbers into a DWARF discriminator, from the lowest bit up: one that tells apart
// the blocks of a line, how many copies of the code a loop's body holds, and which copy this is.
// Each takes one of three forms (getUnsignedFromPrefixEncoding in its llvm/IR/DebugInfoMetadata.h
// or llvm/Support/Discriminator.h):
//
//                        1    zero
//                0 vvvvv 0    up to 31
//        vvvvvvv 1 vvvvv 0    up to 4095
#pragma once

#include <stdint.h>

struct discriminator {
	uint32_t base;
	uint32_t copies; // at least 1
};

static inline uint32_t discriminator_take_part(uint32_t *packed)
{
	const uint32_t bits = *packed, low = bits >> 1 & 31;

	if (bits & 1) {
		*packed >>= 1;
		return 0;
	}
	*packed >>= bits & 64 ? 14 : 7;
	return bits & 64 ? (bits >> 7 & 127) << 5 | low : low;
}

static inline struct discriminator discriminator_unpack(uint32_t packed)
{
	const uint32_t base = discriminator_take_part(&packed);
	const uint32_t copies = discriminator_take_part(&packed);

	return (struct discriminator){ base, copies ? copies : 1 };
}
