// Debug information dominates short runs, so it starts loading as soon as a binary is first hit.
#pragma once

#include "convert/conversion.h"

// Thread-safe, and cheap after the first call for an object.
void preparation_begin(struct conversion *conversion, struct mapped_object *object);
