// The column `wall`: time on the CPU plus time off it. It is derived last, from the profile that is
// about to be written, so that it holds for sums of recordings that each have only one of the two.
#pragma once

#include "profile/profile.h"

// A copy of the profile with that column at the end. Leaves `ret` alone unless it has both `cpu`
// and `off_cpu`.
MUST_USE struct error *profile_with_wall(const struct profile *profile, struct profile **ret);
