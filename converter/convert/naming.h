// Looks up each distinct address once, all sources in parallel.
#pragma once

#include "convert/census.h"

// Sorts each source's frames by the address that was looked up, and fills in its queries.
void naming_consult_sources(struct census *census);
