// Code made at run time gets a mapping of its own for each process and each use of an address.
#pragma once

#include "summing/tally.h"

// What each frame was replaced with, for a process and function. It lasts as long as the tally.
typedef INTERNER_OF(uint32_t) jit_renamings;

struct jit_sample {
	const struct jitdump *dump; // of its process, or NULL
	uint32_t pid;
	uint64_t time;
	uint32_t *stack; // numbers in `frames`
	uint32_t depth;
};

// Replaces the frames in inherited JIT code, and in code that a jitdump describes, with new frames
// in such mappings. The tally owns those mappings, so the timeline is only read.
void jit_frames_rename(jit_renamings *renamings, struct tally *tally, struct frame_list *frames,
		       const struct jit_sample *sample);
