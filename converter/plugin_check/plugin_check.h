// What --list-plugins and --check-plugin print.
//
// The loader can tell that a descriptor is consistent, but not that it is true. The compiler's CFI
// and objdump's disassembly are independent accounts of the same machine, so a binary is enough to
// test a plugin without a recording.
//
//     lone_binary  opens it                     listing   reads its disassembly, with mnemonics
//     trial*       ask the plugin, and compare  findings  count, and tell faults from the usual
#pragma once

#include <stdio.h>

#include "loader/plugins.h"

void plugin_list_print(const struct plugin_set *plugins, FILE *out);

struct plugin_check {
	const char *plugin;
	const char *binary, *disassembly, *mnemonics; // each may be NULL, and needs those before it
	bool lists_differences;
};

// Validates a plugin, and tries it on the binary. Faults are printed, and then make an error.
MUST_USE struct error *plugin_check_run(const struct plugin_check *check, FILE *out);
