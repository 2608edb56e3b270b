// Finding, opening and validating plugins.
//
// Every descriptor handed out is a validated copy of full size, so any member can be read. The
// DWARF numbers in its register table are distinct, and its SP, FP and link register are there.
#pragma once

#include <perf2pprof/plugin.h>

#include "base/error.h"

struct plugin_set;

// Loads the plugins in `folders`, then in PERF2PPROF_PLUGIN_PATH, then beside the program. A bad
// plugin is no error: it is listed among the refusals, and the others still load.
MUST_USE struct error *plugin_set_load(const char *const *folders, size_t folder_count,
				       struct plugin_set **ret);
void plugin_set_free(struct plugin_set *plugins);
DEFINE_AUTO(plugin_set_free, struct plugin_set)

// "PATH: reason" for each plugin that was refused; NULL past the last.
const char *plugin_set_refusal(const struct plugin_set *plugins, size_t index);

// The architecture of tasks of `word_size` on a machine that calls itself `machine`, or NULL.
const struct p2p_arch *plugin_set_for_machine(const struct plugin_set *plugins, const char *machine,
					      unsigned word_size);
// The architecture of a binary, or NULL.
const struct p2p_arch *plugin_set_for_elf(const struct plugin_set *plugins, unsigned elf_machine,
					  unsigned word_size);
