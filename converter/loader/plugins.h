// Finding, opening and validating plugins.
//
// Every descriptor handed out is a validated copy of full size, so any member can be read;
// `slot_size` and `usual_call_size` are never 0. The DWARF numbers in its register table are
// distinct, and its SP, FP and link register are there.
//
// A plugin stands for the binaries of one e_machine and word size, or for those of them with
// certain e_flags, and the first that is found wins. So a user's plugin can replace one of ours. A
// folder's files are loaded in order of name.
//
// shared_object opens a file, descriptor checks what it offers, and plugins keeps the set. A set
// does not change once it is loaded, so any thread may read it.
#pragma once

#include <limits.h>
#include <perf2pprof/plugin.h>

#include "base/error.h"

struct plugin_set;

// The folder of the plugins that come with the program. False sets errno.
bool plugin_own_folder(char folder[PATH_MAX]);

// Loads the plugins in `folders`, then in PERF2PPROF_PLUGIN_PATH, then beside the program. A bad
// plugin is no error: it is listed among the refusals, and the others still load.
MUST_USE struct error *plugin_set_load(const char *const *folders, size_t folder_count,
				       struct plugin_set **ret);
// Loads one file and nothing else. If it is refused, that is an error.
MUST_USE struct error *plugin_set_load_file(const char *path, struct plugin_set **ret);
void plugin_set_free(struct plugin_set *plugins);
DEFINE_AUTO(plugin_set_free, struct plugin_set)

struct plugin_entry {
	struct p2p_arch arch;
	const char *path;
	const char *replaced_by; // the earlier plugin for the same binaries, which is used instead
};

// Each architecture that was loaded, in order of search; NULL past the last.
const struct plugin_entry *plugin_set_entry(const struct plugin_set *plugins, size_t index);
// Each folder that was searched; NULL past the last.
const char *plugin_set_folder(const struct plugin_set *plugins, size_t index);
// "PATH: reason" for each plugin that was refused; NULL past the last.
const char *plugin_set_refusal(const struct plugin_set *plugins, size_t index);

// The usual architecture of tasks whose addresses and registers are of `word_size`, on a machine
// that calls itself `machine`; or NULL.
const struct p2p_arch *plugin_set_for_machine(const struct plugin_set *plugins, const char *machine,
					      unsigned word_size);
// How many architectures its tasks can have.
size_t plugin_set_count_for_machine(const struct plugin_set *plugins, const char *machine);
// The architecture of a binary, or NULL.
const struct p2p_arch *plugin_set_for_elf(const struct plugin_set *plugins, unsigned elf_machine,
					  unsigned word_size, uint32_t elf_flags);
