// Joins the tallies into one profile.
#pragma once

#include "convert/census.h"
#include "events/columns.h"

// The sources must have been consulted. Also reports the totals of each event. NULL when memory ran
// out.
struct profile *assemble_profile(struct census *census, struct conversion_report *report);
