// Tells apart the closures of a unit that has line tables only.
//
// Such a unit gives an inlined function a bare name and nothing else, so all of Rust's async bodies
// are "{async_fn#0}", and all of clang's lambdas "operator()". They get the place of their code:
//
//     {async_fn#0 at server.rs:41}
//
// That is the last line of theirs that has code anywhere in the unit, so it does not depend on
// which addresses were sampled. The first line could be that of a macro, which others use too.
#pragma once

#include "symbolize/dwarf/line_table.h"
#include "symbolize/dwarf/scopes.h"

// Of one unit. Zeroed but for the first four members, it is ready.
struct closures {
	struct binary *bin;
	struct line_table *lines;
	struct arena *arena; // for the answers
	uint64_t *allowance;

	bool is_surveyed;
	INTERNER_OF(struct closure) functions; // by their entry; only some are closures
};

void closures_release(struct closures *closures);

// A better frame than `named` for a closure, or else `named`. NULL when memory ran out.
const struct source_frame *closures_rename(struct closures *closures, const struct scope *scope,
					   const struct source_frame *named);
