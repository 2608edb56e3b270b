// The runtime that a process is, which decides what would make its stacks whole.
#pragma once

#include "timeline/mapping.h"

enum runtime {
	RUNTIME_NATIVE,
	RUNTIME_JVM,
	RUNTIME_NODE,
	RUNTIME_PYTHON,
	RUNTIME_GO,
	RUNTIME_DOTNET,
	RUNTIME_COUNT,
};

// By the name of a program, or of the library through which another program embeds the runtime.
enum runtime runtime_of_path(const char *path);
// `program` may be NULL. Go is told only in a file that has been found already.
enum runtime runtime_of_program(const struct mapping *program);
