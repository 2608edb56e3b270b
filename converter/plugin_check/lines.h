// Reading a text file or a pipe by lines of bounded length.
#pragma once

#include "base/error.h"

enum {
	LINE_SIZE = 1024 // the rest of a line is dropped: that far in, there are only symbols
};

// `line` has no trailing blanks, and may be changed.
typedef struct error *line_visitor(void *context, char *line);

// "-" is standard input. An error names the file and the line.
MUST_USE struct error *lines_visit(const char *path, line_visitor *visit, void *context);
// Makes each run of blanks one space, in place, and drops those at the start.
void line_collapse_blanks(char *line);
