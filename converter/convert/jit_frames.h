// Code made at run time gets a mapping of its own for each process and each use of an address.
#pragma once

#include "convert/tally.h"

// Replaces the frames in inherited JIT code, and in code that a jitdump describes, with frames in
// such mappings.
void jit_frames_rename(struct tally *tally, const struct task_view *view, uint32_t pid,
		       uint64_t time, uint32_t *frames, uint32_t depth);
