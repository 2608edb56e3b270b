// Turns the words of a command line into options, without judging how they combine.
#pragma once

#include "cli/options.h"

// `words` ends with NULL and leaves out the program's name.
MUST_USE struct error *arguments_parse(char *const *words, struct options *options);
