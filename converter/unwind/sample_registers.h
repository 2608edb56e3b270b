// The user registers of a sample, of which perf stores only those in the event's mask.
//
// They are packed in the order of their bits, in 64 bits each even for a 32-bit task:
//
//     mask       bit 0   bit 1   bit 2   bit 3   bit 4
//                  1       0       0       1       1
//     position     0       -       -       1       2
//
// The bits are those of Linux's arch/*/include/uapi/asm/perf_regs.h, not DWARF's numbers.
#pragma once

#include "perfdata/sample.h"
#include "unwind/rule.h"

// The position among the stored ones of the register that perf numbers `perf_index`, or -1.
int register_position(uint64_t mask, unsigned perf_index);

// The positions of the registers that every walk begins with.
struct register_layout {
	const struct p2p_arch *arch;
	uint64_t mask;
	int pc, sp, fp, link;
};

struct register_layout register_layout_of(uint64_t mask, const struct p2p_arch *arch);

// False if the sample does not have it.
static inline bool sample_register(const struct sample *sample, int position, uint64_t *ret)
{
	if (!sample->register_width || position < 0)
		return false;
	*ret = load_u64(sample->registers.data + (size_t)position * sizeof(uint64_t),
			sample->big_endian);
	if (sample->register_width == 4)
		*ret &= UINT32_MAX;
	return true;
}
