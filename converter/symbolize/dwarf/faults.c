#include "symbolize/dwarf/faults.h"

static const struct warning_kind unsupported_dwarf = {
	.name = "unsupported_dwarf",
	.cause = "lines or inline frames are missing because some DWARF is not supported",
};

static const char *const descriptions[] = {
	[DWARF_DAMAGED_UNIT] = "a DWARF unit is unreadable",
	[DWARF_DAMAGED_LINES] = "a DWARF line table is unreadable",
	[DWARF_DAMAGED_RANGES] = "a DWARF range list is unreadable",
	[DWARF_DAMAGED_NAMES] = "names in its DWARF are blank or outside their table",
	[DWARF_TOO_MANY_STEPS] = "its DWARF overlaps past the limit on steps",
	[DWARF_UNSUPPORTED_VERSION] = "it is newer than version 5; build with -gdwarf-5",
	[DWARF_UNSUPPORTED_FORM] = "it has a vendor's own form of attribute",
	[DWARF_UNSUPPORTED_DEPTH] = "inlined calls are nested past the limit of 1,024",
};

void dwarf_fault_warn(const struct symbol_context *context, const char *path,
		      enum dwarf_fault fault)
{
	if (fault >= DWARF_UNSUPPORTED_VERSION)
		warnings_add(context->warnings, &unsupported_dwarf, "%s (%s)", path,
			     descriptions[fault]);
	else if (fault)
		binary_finder_warn_damaged(context->finder, path, descriptions[fault]);
}
