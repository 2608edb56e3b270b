// libtraceevent leaks or crashes on text that it does not expect, and at each "__attribute__". So
// it is given a format whose declarations have been reduced to words, stars and empty brackets.
#pragma once

#include "base/buffer.h"

// Uses up `text`, which ends before the print format. `ret` gets a string with all fields in the
// list of common ones, but for those that cannot be so reduced. False if it is no format at all, or
// memory ran out.
MUST_USE bool tracepoint_syntax_reduce(char *text, struct buffer *ret, bool *lacks_fields);
