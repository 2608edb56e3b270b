#include "symbolize/dwarf/language.h"

#include <dwarf.h>

#include "base/macros.h"

// The bare numbers are newer than our dwarf.h. dwarfstd.org lists them.
static const struct {
	enum language language;
	uint16_t name, codes[6];
} languages[] = {
	{ LANGUAGE_ADA, 0x01, { DW_LANG_Ada83, DW_LANG_Ada95, 0x2e, 0x2f } },
	{ LANGUAGE_ASSEMBLY, 0x1d, { DW_LANG_Mips_Assembler, 0x31 } },
	{ LANGUAGE_C, 0x03, { DW_LANG_C89, DW_LANG_C, DW_LANG_C99, DW_LANG_C11, 0x2c, 0x3e } },
	{ LANGUAGE_D, 0x07, { DW_LANG_D } },
	{ LANGUAGE_GO, 0x0a, { DW_LANG_Go } },
	{ LANGUAGE_ZIG, 0x1c, { 0x27 } },
};

enum language language_from_codes(uint64_t code, uint64_t name)
{
	for (size_t i = 0; i < COUNT_OF(languages); i++) {
		if (languages[i].name == name)
			return languages[i].language;
		for (size_t j = 0; code && j < COUNT_OF(languages[i].codes); j++)
			if (languages[i].codes[j] == code)
				return languages[i].language;
	}
	return LANGUAGE_OTHER;
}
