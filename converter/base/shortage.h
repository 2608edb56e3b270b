// Tells whether memory, descriptors or room for mapped files ran out during some work.
//
// Code for which "nothing found" is a normal answer may give it when one of these runs out, so long
// as the failure is noted: whoever began the work finds it with shortage_check(), and fails.
//
// A failure is counted in the scope of the thread that meets it. A task of the pool runs in the
// scope of whoever began its group, so one conversion's shortage never fails its neighbours.
#pragma once

#include <stdint.h>

#include "base/error.h"

enum shortage {
	SHORTAGE_MEMORY,
	SHORTAGE_DESCRIPTORS,
	SHORTAGE_MAPPED_FILES,
	SHORTAGE_KINDS,
};

// A zeroed scope has met none.
struct shortage_scope {
	_Atomic uint64_t counts[SHORTAGE_KINDS];
};

struct shortage_scope *shortage_current_scope(void);
// Makes `scope` this thread's, and returns the one to go back to.
struct shortage_scope *shortage_enter(struct shortage_scope *scope);

void shortage_count(enum shortage kind);
// Takes note if `result` is an errno value that tells of a shortage. Returns it.
int shortage_note(int result);

// A mark is good only within the scope in which it was made.
struct shortage_mark {
	uint64_t counts[SHORTAGE_KINDS];
};

struct shortage_mark shortage_mark(void);
bool shortage_since(struct shortage_mark mark);
// An error that names what has run out since the mark, or NULL.
MUST_USE struct error *shortage_check(struct shortage_mark mark);
