// The languages whose functions are not named as those of C++ are.
#pragma once

#include <stdint.h>

enum language {
	LANGUAGE_OTHER,
	LANGUAGE_ADA,
	LANGUAGE_ASSEMBLY,
	LANGUAGE_C,
	LANGUAGE_D,
	LANGUAGE_GO,
	LANGUAGE_ZIG,
};

// From DW_AT_language or from DW_AT_language_name, which replaces it in version 6. 0 is neither.
enum language language_from_codes(uint64_t code, uint64_t name);
