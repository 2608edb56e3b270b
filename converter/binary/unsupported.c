#include "binary/unsupported.h"

static const char *const faults[UNSUPPORTED_COUNT] = {
	[UNSUPPORTED_SEGMENT_COUNT] = "it has segments past the limit of 1,024",
	[UNSUPPORTED_SECTION_COUNT] = "it has sections past the limit of 65,536",
	[UNSUPPORTED_COMPRESSION] = "a section is compressed in an unknown format",
	[UNSUPPORTED_SECTION_SIZE] = "a section would inflate past the limit of 4 GiB",
	[UNSUPPORTED_COMPRESSION_RATIO] = "a section would inflate past the limit of 1,032 times",
	[UNSUPPORTED_MINIDEBUGINFO_SIZE] =
		"its MiniDebugInfo would inflate past the limit of 256 MiB",
	[UNSUPPORTED_UNWIND_ENTRY] = "an entry of an unwind table is too long, or a vendor's own",
};

const char *unsupported_fault(enum unsupported kind)
{
	return faults[kind];
}

bool fault_is_unsupported(const char *fault)
{
	for (enum unsupported kind = 0; kind < UNSUPPORTED_COUNT; kind++) {
		if (fault == faults[kind])
			return true;
	}
	return false;
}
