// Puts statistics into words: as warnings, and as a report.
#pragma once

#include "reporting/statistics.h"

struct explainer {
	const struct sum_context *context; // what was recorded, and what was asked for
	struct statistics *statistics;
	struct warnings *warnings; // holds those that the stages gave, and gets the rest
};

// The report takes over the memory of the statistics, which can then only be released.
void explain_all(const struct explainer *explainer, struct conversion_report *report);
// Why a recording gave nothing to convert. `early_end` is the reader's.
RETURNS_ERROR struct error *explain_emptiness(const struct explainer *explainer,
					      const char *early_end);

// The parts of explain_all(), in its order.

// Damage and losses in the records.
void explain_records(const struct explainer *explainer, struct conversion_report *report);
// Stacks that were left unfinished or unmapped.
void explain_stacks(const struct explainer *explainer, struct conversion_report *report);
// Each binary that was sampled, and those that were missing or may be the wrong ones.
void explain_binaries(const struct explainer *explainer, struct conversion_report *report);

// For the files of this folder.

enum {
	SHARE_TEXT_SIZE = 64
};

// "12% of stacks", never rounded to none or to all
const char *share_of_stacks(uint64_t part, uint64_t whole, char text[SHARE_TEXT_SIZE]);
void explain_losses(const struct explainer *explainer, struct conversion_report *report);
void explain_cut_dumps(const struct explainer *explainer);
