// Turns the records of mappings, with all their quirks, into changes of the timeline.
#pragma once

#include "convert/changes.h"

MUST_USE struct error *mappings_apply_mmap(struct changes *changes, const struct change *change);
MUST_USE struct error *mappings_apply_ksymbol(struct changes *changes, const struct change *change);
