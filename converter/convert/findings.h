// Tells what a conversion met: as warnings, and in its report.
#pragma once

#include "convert/census.h"

// Damage and losses in the records.
void findings_of_records(const struct census *census, struct conversion_report *report);
// Stacks that were left unfinished or unmapped. It follows the one above.
void findings_of_stacks(const struct census *census, struct conversion_report *report);
// Each binary that was sampled, and those that were missing or in doubt. `duration` is the
// profile's.
void findings_of_binaries(const struct census *census, int64_t duration,
			  struct conversion_report *report);
// Why a recording gave nothing to convert.
RETURNS_ERROR struct error *findings_explain_emptiness(const struct census *census);
