// Looks up each distinct address once, all sources in parallel.
#pragma once

#include "naming/context.h"
#include "naming/sources.h"

// Sorts each source's frames by the address that was looked up, and fills in its queries.
void lookup_all(const struct naming_context *context, struct source_set *set);
