// What lies at an address of JIT code depends on the process and the time. So frames in such code
// get a mapping of their own for each process, and for each function of a jitdump.
//
// Runtimes also run code from files that are not ELF or are deleted, such as .NET's precompiled
// assemblies. So the same is done for any file that is not to be had, if the process has names.
#pragma once

#include "summing/context.h"
#include "summing/tally.h"

// It lasts as long as the tally. A zeroed struct is empty.
struct jit_renamer {
	INTERNER_OF(uint32_t) renamings; // what a frame became, for a process and function
	INTERNER_OF(bool) has_map;	 // by pid
	size_t frames_seen;
	bool saw_absent_file; // among those
};

struct jit_sample {
	const struct address_space *space;
	uint32_t pid;
	uint64_t time;
	uint32_t *stack; // numbers in `frames`
	uint32_t depth;
};

// False if no sample of this process can have a frame to replace.
static inline bool jit_renamer_has_work(const struct jit_renamer *renamer,
					const struct frame_list *frames,
					const struct address_space *space)
{
	return space->has_jit_code || renamer->saw_absent_file ||
	       renamer->frames_seen < frames->count;
}

// Replaces frames of the stack with new frames in such mappings. The tally owns those mappings, so
// the timeline is only read.
void jit_renamer_apply(struct jit_renamer *renamer, const struct sum_context *context,
		       struct tally *tally, struct frame_list *frames,
		       const struct jit_sample *sample);
// Leaves it empty.
void jit_renamer_release(struct jit_renamer *renamer);
