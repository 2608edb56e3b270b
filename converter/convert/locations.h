// Adds the mappings, functions and locations of a census to the profile.
#pragma once

#include "convert/census.h"

// Sets the `location` of each frame that is in use. The sources must have been consulted.
void locations_add(struct census *census, struct profile *profile);

// The ID of the file that was used, else the recorded one without the zeros that perf pads it with.
struct build_id shown_build_id(const struct mapped_object *object);
