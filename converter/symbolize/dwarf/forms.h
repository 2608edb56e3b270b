// How DWARF encodes the value of an attribute.
#pragma once

#include <dwarf.h>

#include "base/cursor.h"

// What the size of a form can depend on.
struct encoding {
	uint16_t version;
	uint8_t address_size, offset_size;
};

struct attribute {
	uint64_t form; // 0 if the attribute is absent
	union {
		uint64_t number;  // a constant, an address, an offset or an index; 0 for a block
		const char *text; // for DW_FORM_string
	};
};

enum {
	FORM_VARIES = -1,
	// An index in .debug_addr and a distance from there. Its `number` has the index below.
	FORM_LLVM_ADDRX_OFFSET = 0x2001,
};

// In bytes, or FORM_VARIES, as it is for an unknown form.
int form_size(uint64_t form, struct encoding encoding);
// Whether the form is unknown, but in the range where GNU and LLVM put their own.
bool form_is_foreign(uint64_t form);
// An unknown form is an overrun.
struct attribute form_read(struct cursor *in, uint64_t form, struct encoding encoding);
