// Finding a frame whose frame pointer was not recorded.
//
// Some kernels do not save the preserved registers when a system call enters them, and then perf
// records those of an earlier entry. Few frames need the frame pointer, but one whose size varies
// cannot be left without it. So each value that would place a return address in that frame's slot
// is tried, and must lead on to a root:
//
//     higher   |  older frames     |   every return address here leads to a root too
//              +-------------------+
//              |  return address   |   the true one
//     fp ----> +-------------------+
//              |  alloca()         |   may still hold those of calls that have returned
//     sp ----> +-------------------+
//
// The plugin's call_target tells them apart. Where it cannot, the stack stays cut.
#pragma once

#include "perfdata/sample.h"
#include "unwind/walk.h"

// Walks from `start`, and leaves the frames on the stack.
typedef enum unwind_end walker_fn(const struct walk *start, struct stack *stack,
				  const struct sample *sample);

// Whether the recorded frame pointer may be stale.
bool lost_frame_is_possible(const struct walk *start, struct stack *stack,
			    const struct sample *sample);
// Does what `walker` does, for such a sample.
enum unwind_end lost_frame_walk(walker_fn *walker, const struct walk *start, struct stack *stack,
				const struct sample *sample);
