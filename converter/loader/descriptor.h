// Checking what a plugin says about an architecture.
//
// The unwinder indexes and divides by these numbers without looking again. What hooks return is
// checked where they are called.
#pragma once

#include <perf2pprof/plugin.h>

#include "base/error.h"

// Copies `offered`, of whatever size, to a descriptor of today's size, or says what is wrong.
MUST_USE struct error *descriptor_import(const struct p2p_arch *offered, struct p2p_arch *ret);

// NULL if the architecture does not list this DWARF number.
const struct p2p_register *descriptor_register(const struct p2p_arch *arch, unsigned dwarf);
bool descriptor_runs_on(const struct p2p_arch *arch, const char *machine);
