// The instructions of some of a binary's functions, with their basic blocks and their source.
#pragma once

#include "symbolize/query.h"

struct listed_instruction {
	uint64_t target;     // of a jump
	size_t last_in_line; // the furthest that can be reached from it without taking a branch
	uint8_t size;
	uint8_t flow; // P2P_FLOW_*
	bool is_conditional, starts_block;
};

struct listed_function {
	size_t first, end; // of its instructions
	uint64_t limit;	   // of its addresses
	bool has_entry;	   // it is not a part that the compiler has split off
};

// A zeroed listing is empty. Everything is in order of address.
struct code_listing {
	struct {
		struct listed_function *items;
		size_t count, capacity;
	} functions;
	struct {
		struct listed_instruction *items;
		size_t count, capacity;
	} instructions;
	// For each instruction. It has frames only if the compiler could find its line by them.
	struct {
		struct symbol_query *items;
		size_t count, capacity;
	} sources;
	bool knows_flow; // or else a block is no more than a row of the line table
	struct arena arena;
};

// Lists the functions that hold these ELF addresses, which it sorts. False when memory ran out.
MUST_USE bool code_listing_make(struct code_listing *listing, const struct symbol_context *context,
				struct binary *bin, uint64_t *addresses, size_t count);
void code_listing_release(struct code_listing *listing);

// The function that holds `address`, or NULL. Then `ret` is the instruction that does.
const struct listed_function *code_listing_find(const struct code_listing *listing,
						uint64_t address, size_t *ret);
