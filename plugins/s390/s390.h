// What the files of the s390 plugin share.
#pragma once

#include <perf2pprof/kit.h>

enum {
	S390_FP = 11,
	S390_RA = 14,
	S390_SP = 15,
};

enum {
	S390_SAVE_AREA_SIZE = 160, // at the bottom of each frame, for its callees' use
	S390_RA_SLOT = 112,	   // in that area
	S390_SP_SLOT = 120,
};

// DWARF numbers the float registers f0, f2, f4, f6, f1, f3, f5, f7, and f8 to f15 likewise.
#define S390_FLOAT(n) (16 + ((n)&8) + ((n)&1) * 4 + ((n)&7) / 2)

unsigned s390_size_at(const struct p2p_code *code, uint64_t address);
bool s390_is_call(const struct p2p_code *code, uint64_t address);
struct p2p_trace_step s390_step(struct p2p_trace *trace, const struct p2p_code *code,
				uint64_t address);
