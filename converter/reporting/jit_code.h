// Why code that a runtime should have named has no names.
#pragma once

#include "reporting/statistics.h"

// NULL if `binary` is not such code, or lacks too little to speak of.
const struct warning_kind *jit_code_warning(const struct binary_statistics *binary,
					    enum runtime runtime);
