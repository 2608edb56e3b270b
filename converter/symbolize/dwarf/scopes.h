// Finds the function, and the inlined calls within it, that hold each address.
//
// An inlined call's entry (3.3.8.2) lies inside its caller's, and states where the call was. So
// each frame but the innermost takes its line from the scope within it:
//
//     subprogram main                            main  line 20
//       inlined_subroutine f, call_line 20       f     line 12
//         inlined_subroutine g, call_line 12     g     the line table's
#pragma once

#include "symbolize/dwarf/entry.h"
#include "symbolize/dwarf/probe.h"

enum {
	MAX_INLINE_DEPTH = 1024 // deeper calls are left out, and reported as a fault
};

struct scope {
	struct entry entry;
	struct scope *caller; // what it is inlined into, or NULL
	struct scope *around; // the same, unless it is a function defined inside another
	struct source_place call;
	uint32_t frame_count;  // itself and its callers
	size_t depth;	       // of its entry
	struct elf_addr start; // of its first range, which is its hot part

	const struct source_frame *named; // left for whoever names it
};

// From the attributes of an inlined call.
struct source_place place_of_call(const struct attribute values[ATTRIBUTE_COUNT]);

// Sets each probe's scope, which lives in `arena`.
enum dwarf_fault scopes_find(struct unit *unit, struct probes probes, struct arena *arena,
			     uint64_t *allowance);
