// Text that a process has copied onto anonymous memory at the same addresses, to get huge pages.
//
// It is still the file's. But perf records no munmap, so the same records are also left by dlclose
// and a JIT compiler that then gets the addresses. What tells them apart is whether the file can be
// unloaded at all, the shape of the range, and what the runtime's own files say.
#pragma once

#include "symbolize/jit_extent.h"
#include "timeline/address_space.h"

struct moved_text {
	struct extent extent; // empty if there is none
	// The file cannot have been unloaded. So if a runtime names some of it, as Node does its
	// builtins, the rest is no less the file's.
	bool is_certain;
};

// The part of `memory`, which is about to be mapped in `space`, that stays a file's code.
struct moved_text moved_text_find(const struct address_space *space, struct binary_finder *finder,
				  struct extent memory, bool is_executable);

// For a process that perf attached to after the move, where only the ends of the text are still
// mapped from the file. Whether `memory` touches `code` and continues it.
bool moved_text_continues(const struct mapping *code, struct binary_finder *finder,
			  struct extent memory);
