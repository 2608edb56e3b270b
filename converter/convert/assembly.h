// Joins the tallies into one profile.
#pragma once

#include "convert/census.h"
#include "events/columns.h"

// The sources must have been consulted. Also reports the totals of each event.
MUST_USE struct error *assemble_profile(struct census *census, struct conversion_report *report,
					struct profile **ret);
