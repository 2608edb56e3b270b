// Adds the mappings, functions and locations of the sources to the profile.
#pragma once

#include "naming/context.h"
#include "naming/sources.h"
#include "profile/profile.h"

// Sets the `location` of each frame that is in use. The sources must have been looked up.
MUST_USE struct error *locations_add(const struct naming_context *context, struct source_set *set,
				     struct profile *profile);

// The ID of the file that was used, else the recorded one without the zeros that perf pads it with.
struct build_id shown_build_id(const struct mapped_object *object);
