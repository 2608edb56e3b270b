// Symbols that name no function.
#pragma once

#include <perf2pprof/plugin.h>

// An adjust_symbol hook: discards what only marks a kind of code ("$x", "$d"), and local labels.
bool p2p_discard_marker_symbol(const struct p2p_image *image, struct p2p_symbol *symbol);
