// What --list-plugins and --check-plugin print.
//
// The loader can tell that a descriptor is consistent, but not that it is true. The compiler's CFI
// is an independent account of the same machine, so a binary is enough to test a plugin without a
// recording. lone_binary opens it, trial counts what the plugin says, and plugin_check judges the
// counts.
#pragma once

#include <stdio.h>

#include "loader/plugins.h"

void plugin_list_print(const struct plugin_set *plugins, FILE *out);

// Validates a plugin and, unless `binary_path` is NULL, tries it on that binary. Faults are
// printed, and then make an error.
MUST_USE struct error *plugin_check_run(const char *plugin_path, const char *binary_path,
					FILE *out);
