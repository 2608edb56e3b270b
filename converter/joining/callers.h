// Decides who called the last frame of a cut stack, and who called that.
#pragma once

#include "joining/evidence.h"

struct note_taker {
	// Takes the note, even if it fails.
	struct error *(*take)(void *context, struct sample_note *note);
	void *context;
};

// Gives each witness that is to be completed the callers that can be trusted, and hands over its
// note. Different threads' lists may be completed at the same time.
MUST_USE struct error *callers_complete(struct witness_list *witnesses, struct note_taker taker);
