// Some threads and coroutines start with a return address of zero. But so many words are zero that
// a wrong rule often finds one too.
#pragma once

#include "unwind/walk.h"

// `walk` has found a zero, in a step from `before` at `site`. If another rule finds a caller, that
// step is taken instead.
enum step zero_return_judge(struct walk *walk, struct walk *before, struct stack *stack,
			    struct site *site);
