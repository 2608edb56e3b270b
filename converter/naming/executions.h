// From a window's profile to one of executions (profile/executions.h), for a single binary.
//
// Branch records tell what ran, and are simply counted. Other samples tell where time went, from
// which flow.c makes an estimate.
#pragma once

#include "naming/assembly.h"

// `profile` and `events` were assembled from `set`. Fails rather than give a profile that says
// nothing.
MUST_USE struct error *executions_derive(const struct naming_context *context,
					 const struct source_set *set,
					 const struct event_totals_list *events,
					 const struct profile *profile, struct profile **ret);

// Warns of what can be told only from all that goes into one file.
void executions_judge(const struct profile *executions, struct warnings *warnings);
