// Whether the file that was found for a mapping may be another than the one that ran.
#pragma once

#include "perfdata/recording.h"
#include "reporting/report.h"
#include "timeline/mapping.h"

// From least to most grave.
enum mismatch_risk {
	RISK_NONE,
	RISK_UNVERIFIED,    // no build ID was recorded
	RISK_SEVERAL_FILES, // its path led to several files during the recording
	RISK_CHANGED,	    // the file at its path has changed since it was mapped
};

// `duration` is the recording's, in nanoseconds.
enum mismatch_risk mismatch_risk_of(const struct mapped_object *object,
				    const struct recording *recording,
				    const struct binary_finder *finder, int64_t duration);

// With the remedy that this binary and this way of recording leave.
const struct warning_kind *mismatch_risk_warning(enum mismatch_risk risk,
						 const struct binary_report *binary,
						 const struct recording *recording);
