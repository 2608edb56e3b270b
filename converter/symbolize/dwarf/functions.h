// What a function is called and where it starts, by following its entry to its declaration.
//
// The entry that has the code often has no name:
//
//     inlined call or copy --abstract_origin--> definition --specification--> declaration
//                                                                             in its class
//
// A mangled name, if one of them has it, gives the qualified name. Otherwise that is put together
// from the entries around the last.
#pragma once

#include "base/interner.h"
#include "symbolize/dwarf/scopes.h"
#include "symbolize/dwarf/type_units.h"

// Remembers answers by the address of their entry, so forget them before any entry is unmapped.
struct function_namer {
	struct binary *bin;
	struct arena *arena;				    // for the answers
	INTERNER_OF(const struct source_frame *) functions; // inlined ones, by entry and language
	INTERNER_OF(struct child_list) children;	    // by their parent's entry
	INTERNER_OF(const char *) classes;		    // qualified names, by signature
	struct type_units *types;			    // of the file that is being read
	uint64_t *allowance;
	struct arena scratch;
	bool has_met_damaged_name;
};

void function_namer_init(struct function_namer *namer, struct binary *bin, struct arena *arena,
			 uint64_t *allowance);
// Frees most of its memory, but keeps what took a pass over a unit to learn.
void function_namer_trim(struct function_namer *namer);
void function_namer_forget(struct function_namer *namer);

// A frame with the names and start line of the scope's function; NULL when memory ran out.
const struct source_frame *function_namer_name(struct function_namer *namer,
					       const struct unit *unit, const struct scope *scope);
// The same, but both names are the one that the compiler knew it by, or empty.
const struct source_frame *function_namer_name_as_compiled(struct function_namer *namer,
							   const struct scope *scope);
