// Turns a recording into profiles, by taking each window of it through the stages:
//
//     scanning --chunks--> summing --tallies--> naming --> profile
//        |                    |                    |
//        +--------------------+--------------------+-> reporting --> report
//
// Scanning and the workers last as long as the input. Tallies, names, the profile and the
// statistics last for one window. Without --every, all of the input is one window.
#pragma once

#include "naming/context.h"
#include "profile/profile.h"
#include "reporting/report.h"
#include "scanning/options.h"

// What all the conversions of a run share.
struct converter {
	struct scan_options scanning;
	struct naming_options naming;
};

// Both convert the file or directory `input`; "-" is standard input. Several calls may run at once.
// An error names the input. Release the report's arena whatever the outcome. `progress` may be
// NULL.

// For a converter without a window length.
MUST_USE struct error *convert(const struct converter *converter, const char *input,
			       struct scan_progress *progress, struct conversion_report *report,
			       struct profile **ret);

struct window_taker {
	// Is given each window that has anything in it, in order, and may replace the profile.
	// `is_live` says that the input is a pipe, and so may have no end. An error stops all.
	struct error *(*take)(void *context, struct profile **profile,
			      const struct conversion_report *report, bool is_live);
	void *context;
};

// For a converter with one. `report` is of all the windows together.
MUST_USE struct error *convert_windows(const struct converter *converter, const char *input,
				       struct scan_progress *progress,
				       struct conversion_report *report,
				       const struct window_taker *taker);
