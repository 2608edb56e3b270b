// How much of the machine this process may use.
#pragma once

#include <stddef.h>

// By CPU affinity and control-group quota; at least 1.
unsigned resources_cpu_count(void);
// How many conversions the limit on descriptors has room for at once; at least 1.
size_t resources_conversion_limit(void);
