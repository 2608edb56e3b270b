// What a sound ELF file may have that is not read. Each is kept where a file's damage is, and is
// told apart from that by its address.
#pragma once

#include <stdbool.h>

enum unsupported {
	UNSUPPORTED_SEGMENT_COUNT,
	UNSUPPORTED_SECTION_COUNT,
	UNSUPPORTED_COMPRESSION,
	UNSUPPORTED_SECTION_SIZE,
	UNSUPPORTED_COMPRESSION_RATIO,
	UNSUPPORTED_MINIDEBUGINFO_SIZE,
	UNSUPPORTED_UNWIND_ENTRY,
	UNSUPPORTED_COUNT,
};

const char *unsupported_fault(enum unsupported kind);
bool fault_is_unsupported(const char *fault);
