// Whether the file that was found for a mapping may be another than the one that ran.
#pragma once

#include "convert/conversion.h"

// From least to most grave.
enum doubt {
	DOUBT_NONE,
	DOUBT_UNVERIFIED,    // no build ID was recorded
	DOUBT_SEVERAL_FILES, // its path led to several files during the recording
	DOUBT_CHANGED,	     // the file at its path has changed since it was mapped
};

// `duration` is the recording's, in nanoseconds.
enum doubt doubt_about(const struct conversion *conversion, const struct mapped_object *object,
		       int64_t duration);
